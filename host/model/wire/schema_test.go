package wire

import (
	"encoding/json"
	"testing"
)

func withProperty(schema string) string { return `{"properties":{"p":` + schema + `},"type":"object"}` }

var schemas = []struct {
	name, schema string
	isGemini     bool
	want         string // "" for no change
}{
	{"sound, in its own order", `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":["string","null"]}}}`, false, ""},
	{"a flag for required", `{"type":"object","properties":{"p":{"required":true}}}`, false, withProperty(`{}`)},
	{"none", ``, false, `{"properties":{},"type":"object"}`},
	{"no properties", `{"type":"object"}`, false, `{"properties":{},"type":"object"}`},
	{"not an object", `{"type":"string"}`, false, "dropped"},
	{"not a schema", `[1]`, false, "dropped"},
	{"a list of nothing", withProperty(`{"type":"array","required":true}`), false, withProperty(`{"items":{},"type":"array"}`)},
	{"a dangling reference", withProperty(`{"$ref":"https://example.invalid/s"}`), false, withProperty(`{}`)},
	{"a property named like a keyword", `{"type":"object","properties":{"required":{},"$ref":{}}}`, true, ""},
	{"a reference at the top", `{"$ref":"#/$defs/a","$defs":{"a":` + withProperty(`{}`) + `}}`, true, withProperty(`{}`)},
	{
		"alternatives at the top", `{"oneOf":[{"properties":{"a":{}},"required":["a"]}],"allOf":[{"properties":{"b":{}},"required":["b"]}]}`, false,
		`{"properties":{"a":{},"b":{}},"required":["b"],"type":"object"}`,
	},
	{"a nullable type", withProperty(`{"type":["null","integer"],"exclusiveMinimum":0,"enum":[1]}`), true, withProperty(`{"type":"integer"}`)},
	{"a constant", withProperty(`{"oneOf":[{"const":"x"}]}`), true, withProperty(`{"anyOf":[{"enum":["x"],"type":"string"}]}`)},
	{"a loop", withProperty(`{"$ref":"#"}`), true, withProperty(withProperty(withProperty(withProperty(`{}`))))},
}

func TestSchemas(t *testing.T) {
	for _, c := range schemas {
		got, err := adaptSchema([]byte(c.schema), c.isGemini)
		if err != nil {
			got = []byte("dropped")
		}
		if c.want == "" {
			c.want = c.schema
		}
		if string(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func FuzzSchema(f *testing.F) {
	for _, c := range schemas {
		f.Add(c.schema, c.isGemini)
	}
	f.Fuzz(func(t *testing.T, schema string, isGemini bool) {
		adapted, err := adaptSchema([]byte(schema), isGemini)
		if err != nil {
			return
		}
		if string(adapted) == schema {
			return
		}
		var root object
		_ = json.Unmarshal(adapted, &root) // a number may be out of range
		if again, _ := adaptSchema([]byte(schema), isGemini); root["type"] != "object" || root["properties"] == nil || string(again) != string(adapted) {
			t.Errorf("%s became %s, then %s", schema, adapted, again)
		}
	})
}
