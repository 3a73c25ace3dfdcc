package custom

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Models are those that a file may choose among.
type Models struct {
	Main, Fast, Plan string
	// Others are the further models that the settings name, each as it can be opened.
	Others []string
}

// Choose returns the first of the wanted models that there is, or Main if none
// is wanted. If there is none of them it fails, and returns Main too.
func (m Models) Choose(wanted []string) (name string, ok bool) {
	for _, entry := range wanted {
		for want := range strings.SplitSeq(entry, "|") {
			if name := m.find(strings.TrimSpace(want)); name != "" {
				return name, true
			}
		}
	}
	return m.Main, len(wanted) == 0
}

func (m Models) find(want string) string {
	switch strings.ToLower(want) {
	case "":
		return ""
	case "inherit":
		return m.Main
	case "fast":
		return cmp.Or(m.Fast, m.Main)
	case "plan":
		return cmp.Or(m.Plan, m.Main)
	}
	all := append([]string{m.Main, m.Fast, m.Plan}, m.Others...)
	if i := slices.IndexFunc(all, func(name string) bool { return strings.EqualFold(name, want) }); i >= 0 {
		return all[i]
	}
	wanted := modelWords(want)
	if len(wanted) > 0 && slices.Contains([]string{"sonnet", "opus", "haiku"}, wanted[0]) {
		wanted = modelWords("claude " + want)
	}
	isFamily := len(wanted) == 2 && wanted[0] == "claude" && !isNumber(wanted[1])
	for _, name := range all {
		words := modelWords(name)
		if isFamily {
			words = words[:min(len(words), 2)]
		}
		if len(words) > 0 && slices.Equal(words, wanted) {
			return name
		}
	}
	return ""
}

var (
	// modelNoise is a vendor in brackets, a provider, a date, or another mark of a release.
	modelNoise = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\(.*?\)|\[.*?\]|^[^(]*(?:/|anthropic\.)|[-@]20\d\d-?\d\d-?\d\d\b|-v\d+:\d+$|[-:]latest$|\.0\b`)
	})
	modelWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\pL+|\d+`) })
)

// modelWords returns what is left of a model's name once its spelling is set aside.
func modelWords(name string) []string {
	words := modelWord().FindAllString(modelNoise().ReplaceAllString(strings.ToLower(name), " "), -1)
	switch {
	case slices.Contains(words, "gemini"):
		return slices.DeleteFunc(words, func(word string) bool { return word == "preview" })
	case slices.Contains(words, "claude"): // its version comes before or after the family
		numbers := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !isNumber(word) || word == "0" })
		return append(slices.DeleteFunc(words, isNumber), numbers...)
	}
	return words
}

func isNumber(word string) bool { return word[0] <= '9' }
