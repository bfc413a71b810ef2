package backoff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// UnmarshalJSON reads a string of policy text, or an object of its keys such as
// {"preset": "aws", "attempts": 4, "steps": ["1s", "5s"]}. Like [Policy.UnmarshalText], it keeps what
// is not mentioned, and a null mentions nothing.
func (p *Policy) UnmarshalJSON(data []byte) error {
	if err := checkSize(len(data)); err != nil {
		return err
	}
	var document any
	if err := json.Unmarshal(data, &document); err != nil {
		return invalid("%w", err)
	}
	if _, isObject := document.(map[string]any); !isObject {
		return p.applyDocument(document)
	}
	settings, err := objectSettings(data)
	if err != nil {
		return invalid("%w", err)
	}
	return p.apply(settings)
}

// objectSettings reads an object pair by pair, because a map would hide a repeated key.
func objectSettings(object []byte) (settings []setting, err error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var value any
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		settings = append(settings, settingOf(fmt.Sprint(name), value))
	}
	return settings, nil
}

// UnmarshalYAML is [Policy.UnmarshalJSON] for YAML, in the form that the YAML packages call without
// being imported here.
func (p *Policy) UnmarshalYAML(unmarshal func(any) error) error {
	var document any
	if err := unmarshal(&document); err != nil {
		return invalid("%w", err)
	}
	if _, looseKeys := document.(map[any]any); looseKeys {
		var mapping map[string]any
		if err := unmarshal(&mapping); err != nil {
			return invalid("%w", err)
		}
		document = mapping
	}
	return p.applyDocument(document)
}

func (p *Policy) applyDocument(document any) error {
	switch document := document.(type) {
	case nil:
		return nil
	case string:
		return p.UnmarshalText([]byte(document))
	case map[string]any:
		var settings []setting
		size := 0
		for _, name := range slices.Sorted(maps.Keys(document)) {
			s := settingOf(name, document[name])
			settings, size = append(settings, s), size+len(s.name)+len(s.value)
		}
		if err := checkSize(size); err != nil {
			return err
		}
		return p.apply(settings)
	}
	return invalid(`%.40q is neither text such as "attempts=4" nor a mapping of keys`, valueText(document))
}

func settingOf(name string, value any) setting {
	return setting{name: name, value: valueText(value), null: value == nil}
}

// valueText writes a decoded value as policy text would have it.
func valueText(value any) string {
	switch value := value.(type) {
	case float64:
		return decimal(value)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = valueText(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return fmt.Sprint(value)
}
