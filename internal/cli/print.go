package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"golang.org/x/term"
)

// Notice tells the user something on stderr.
func Notice(text string) { fmt.Fprintln(os.Stderr, "cinch:", Printable(text)) }

// Println writes text from anywhere to stdout.
func Println(text string) error {
	_, err := fmt.Println(Printable(text))
	return err
}

// PrintJSON writes a value to stdout, for people and programs alike.
func PrintJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// PrintTable writes rows to stdout in columns.
func PrintTable(rows [][]string) error {
	out := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, Printable(strings.Join(row, "\t")))
	}
	return cmp.Or(table.Flush(), out.Flush())
}

var stdin = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

// IsAttended reports whether stdin is a terminal, at which someone could answer.
func IsAttended() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// Ask puts a question on stderr, and reads a line. It fails if none comes.
func Ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(os.Stderr, Printable(question))
	line, err := Interruptible(ctx, func() (string, error) { return stdin().ReadString('\n') })
	if line == "" && err != nil {
		fmt.Fprintln(os.Stderr)
		return "", err
	}
	return strings.TrimSpace(line), nil
}

// Confirm asks for a yes. Anything else is a no.
func Confirm(ctx context.Context, question string) bool {
	answer, _ := Ask(ctx, question+" [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
