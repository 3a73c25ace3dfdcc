package config

import (
	"fmt"
	"os"
	"strings"
)

var doubleQuoted = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`)

// readEnvFile adds a file's NAME=value lines to env. As in VS Code, and unlike
// in Go's dotenv libraries, a $ is plain text. Errors quote nothing of the file.
func readEnvFile(path string, env map[string]string) error {
	f, err := readFile(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf(`its "envFile" %s is missing; create it, or remove the key`, path)
	}
	f.text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(f.text)))
	for rest := string(f.text); rest != ""; {
		offset := len(f.text) - len(rest)
		line, after, _ := strings.Cut(rest, "\n")
		if text := strings.TrimSpace(line); text == "" || text[0] == '#' {
			rest = after
			continue
		}
		separator := strings.IndexAny(line, "=:")
		words := strings.Fields(line[:max(0, separator)])
		if len(words) != 1 && (len(words) != 2 || words[0] != "export") {
			return f.errorAt(offset, "this line must look like NAME=value, or start with #")
		}
		var ok bool
		if env[words[len(words)-1]], rest, ok = cutEnvValue(rest[separator+1:]); !ok {
			return f.errorAt(offset, "the quote that opens this value must also end it")
		}
	}
	return nil
}

// cutEnvValue takes a value, and the comment after it, from the start of text.
// A quoted value may span lines.
func cutEnvValue(text string) (value, rest string, ok bool) {
	start := strings.TrimLeft(text, " \t")
	if start == "" || !strings.ContainsRune("\"'`", rune(start[0])) {
		value, rest, _ = strings.Cut(text, "\n")
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, "\t#")
		return strings.TrimSpace(value), rest, true
	}
	for end := 1; end < len(start); end++ {
		if start[end] != start[0] {
			continue
		}
		remark, rest, _ := strings.Cut(start[end+1:], "\n")
		remark = strings.TrimSpace(remark)
		if remark != "" && remark[0] != '#' {
			if start[end-1] == '\\' {
				continue
			}
			break
		}
		if value = start[1:end]; start[0] == '"' {
			value = doubleQuoted.Replace(value)
		}
		return value, rest, true
	}
	return "", "", false
}
