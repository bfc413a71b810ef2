//go:build !linux

package child

import "os"

// Only Linux can look into a pipe without emptying it, or change its size.
// Elsewhere input is copied ahead of the command's reads.

func (*feed) prepareToLend() bool { return false }

func (*feed) lend() (goOn bool) { return true }

func widen(*os.File) {}
