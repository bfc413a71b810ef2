package gate

// orDefault returns value if it is positive, and otherwise fallback.
func orDefault[T ~int | ~int64 | ~float64](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}
