package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// object is a JSON object, whose values are as they were written.
type object map[string]json.RawMessage

func (o object) names() []string { return slices.Sorted(maps.Keys(o)) }

// field returns the field with that name, or else the one at that path, as in user.id.
func (o object) field(name string) (json.RawMessage, error) {
	if raw, ok := o[name]; ok {
		return raw, nil
	}
	names := o.names()
	if len(matches(names, name)) == 0 {
		if inner, rest, ok := o.descend(names, name); ok {
			raw, err := inner.field(rest)
			if err != nil {
				return nil, fmt.Errorf("in %q: %w", strings.TrimSuffix(name, "."+rest), err)
			}
			return raw, nil
		}
	}
	i, err := find(names, name, "field")
	if err != nil {
		return nil, err
	}
	return o[names[i]], nil
}

// descend returns the object that the longest start of a path names, and the rest of the path.
func (o object) descend(names []string, path string) (inner object, rest string, ok bool) {
	for dot := strings.LastIndex(path, "."); dot > 0; dot = strings.LastIndex(path[:dot], ".") {
		places := matches(names, path[:dot])
		if len(places) == 1 && json.Unmarshal(o[names[places[0]]], &inner) == nil {
			return inner, path[dot+1:], true
		}
	}
	return nil, "", false
}

// withArrayAdvice adds to err that the object may be only a wrapper around the rows.
func (o object) withArrayAdvice(err error) error {
	const depth = 4 // each level parses its text again
	path, ok := o.pathToRows(depth)
	if !ok {
		return err
	}
	return fmt.Errorf("%w. If the rows are in the field %.40q, name it with --array", err, path)
}

// pathToRows returns the path of an array of objects that is at most depth fields down.
func (o object) pathToRows(depth int) (string, bool) {
	names := o.names()
	for _, name := range names {
		if raw := o[name]; raw[0] == '[' && documentStart.Match(raw) && holds(raw, '{') {
			return name, true
		}
	}
	if depth == 1 {
		return "", false
	}
	for _, name := range names {
		var inner object
		if json.Unmarshal(o[name], &inner) != nil {
			continue
		}
		if rest, ok := inner.pathToRows(depth - 1); ok {
			return name + "." + rest, true
		}
	}
	return "", false
}

// stringOf returns the content of a JSON string.
func stringOf(raw json.RawMessage) (string, error) {
	if !holds(raw, '\\') {
		return string(raw[1 : len(raw)-1]), nil
	}
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return "", err
	}
	// Package json puts U+FFFD in the place of what it cannot decode.
	got := strings.Count(text, "\ufffd")
	if got > 0 && got > bytes.Count(raw, []byte("\ufffd"))+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`)) {
		return "", errors.New("a string holds half of a surrogate pair, or other bytes that are not text")
	}
	return text, nil
}
