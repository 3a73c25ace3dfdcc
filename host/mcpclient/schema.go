package mcpclient

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// orderedSchema encodes a schema with its required properties first, in their
// order. The SDK decodes schemas into maps, and a model writes arguments in the
// order that it is shown: sorted, newString would come before oldString.
func orderedSchema(value any) json.RawMessage {
	schema, ok := value.(map[string]any)
	schema = maps.Clone(schema) // the SDK keeps the original
	if properties, isMap := schema["properties"].(map[string]any); ok && (isMap || schema["type"] == "object") {
		required, _ := schema["required"].([]any)
		rank := func(name string) uint { return uint(slices.Index(required, any(name))) } // absent is last
		names := slices.Sorted(maps.Keys(properties))
		slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
		members := make([]string, len(names))
		for i, name := range names {
			members[i] = string(orderedSchema(name)) + ":" + string(orderedSchema(properties[name]))
		}
		schema["properties"] = json.RawMessage("{" + strings.Join(members, ",") + "}")
	}
	if items, ok := schema["items"]; ok {
		schema["items"] = orderedSchema(items)
	}
	if ok {
		value = schema
	}
	data, _ := json.Marshal(value) // it was decoded from JSON
	return data
}
