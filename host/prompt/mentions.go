package prompt

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// A Mention is a file, a folder or a resource that a prompt may name.
type Mention struct {
	// Readings are what it may stand for, the longest first, as punctuation may follow.
	Readings []Reading
	// IsCertain means that it cannot be a person's handle, a decorator or a package.
	IsCertain bool
}

// A Reading is a name, and a range of lines that is 0 where it is open.
type Reading struct {
	Name        string
	First, Last int
}

var (
	mentionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[\s(\[])(@|#file:)("[^"\n]+"\S*|\S+)`) })
	rangePattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.+)(?::|#)L?(\d{1,9})(?:-L?(\d{1,9}))?$`) })
)

// Mentions finds @path and #file:path. A path with spaces stands in quotes, and
// :10-20, :10 or #L10-L20 may follow. Code blocks are passed over.
func Mentions(text string) (found []Mention) {
	if !strings.Contains(text, "@") && !strings.Contains(text, "#file:") {
		return nil
	}
	for i, prose := range strings.Split(text, "```") {
		if i%2 == 1 {
			continue
		}
		for _, parts := range mentionPattern().FindAllStringSubmatch(prose, -1) {
			if !strings.ContainsFunc(parts[2], func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
				continue
			}
			mention := Mention{IsCertain: parts[1] != "@"}
			for _, word := range slices.Compact([]string{parts[2], strings.TrimRight(strings.TrimSuffix(parts[2], "'s"), `.,;:!?)]'`)}) {
				if word != "" {
					mention.Readings = append(mention.Readings, readings(word)...)
				}
			}
			found = append(found, mention)
		}
	}
	return found
}

func readings(word string) []Reading {
	all := []Reading{{Name: strings.Trim(word, `"`)}}
	if parts := rangePattern().FindStringSubmatch(word); parts != nil {
		first, _ := strconv.Atoi(parts[2])
		last, _ := strconv.Atoi(parts[3])
		all = append(all, Reading{strings.Trim(parts[1], `"`), first, max(first, last)})
	}
	return all
}
