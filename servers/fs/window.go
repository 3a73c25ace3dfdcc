package fs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"unicode/utf8"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
)

const (
	maxLinesPerRead = 2000
	// maxLineBytes is where a line is cut, unless it is the only one asked for.
	maxLineBytes = 2000
	// maxCountedBytes bounds the reading done only to say how many lines there are.
	maxCountedBytes = 16 << 20
)

// A window is the part of a file to show. Its last line is 0 for "to the end",
// and its column, in bytes from 1, is where its first line starts.
type window struct{ first, last, column int }

// read numbers the window's lines. It holds one buffer of the file at a time.
func (w window) read(ctx context.Context, reader *bufio.Reader) (string, error) {
	skipped, err := skipLines(ctx, reader, w.first-1, math.MaxInt64)
	if err != nil && err != io.EOF {
		return "", err
	}
	lineLimit := maxLineBytes
	if w.first == w.last {
		lineLimit = serverkit.ResultBudget / 3 // each invalid byte becomes three
	}
	page := make([]byte, 0, min(reader.Size()+reader.Size()/4, serverkit.ResultBudget))
	number, unshown, valid := skipped, 0, true
	for skip := w.column - 1; (w.last == 0 || number < w.last) && number-skipped < maxLinesPerRead; skip = 0 {
		line, length, err := readLine(ctx, reader, skip, lineLimit)
		if err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		before := len(page)
		page = append(strconv.AppendInt(page, int64(number+1), 10), ':')
		if utf8.Valid(line) {
			page = append(page, line...)
		} else {
			page, valid = append(page, bytes.ToValidUTF8(line, []byte("\uFFFD"))...), false
		}
		if next := skip + len(line); next < length {
			page = fmt.Appendf(page, "\n[Line %d is cut after %d of %d bytes. Continue with startLine=%[1]d endLine=%[1]d startColumn=%[4]d.]",
				number+1, next, length, next+1)
		}
		if page = append(page, '\n'); len(page) > serverkit.ResultBudget {
			page, unshown = page[:before], 1
			break
		}
		number++
	}
	rest, err := skipLines(ctx, reader, math.MaxInt, maxCountedBytes)
	if !valid {
		page = append(page, "[Bytes that are not UTF-8 are shown as \uFFFD. An edit cannot quote them, and leaves them as they are.]\n"...)
	}
	page = append(page, remarkOnRest(skipped, number, number+unshown+rest, err == io.EOF)...)
	return string(bytes.TrimSuffix(page, []byte("\n"))), ctx.Err()
}

func remarkOnRest(skipped, last, total int, totalKnown bool) string {
	switch {
	case !totalKnown:
		return fmt.Sprintf("[Lines %d-%d of a large file. Continue with startLine=%d.]", skipped+1, last, last+1)
	case total == 0:
		return "[The file is empty.]"
	case last == skipped:
		return fmt.Sprintf("[The file has only %s.]", cli.Count(total, "line"))
	case last < total:
		return fmt.Sprintf("[Lines %d-%d of %d. Continue with startLine=%d.]", skipped+1, last, total, last+1)
	}
	return ""
}

// skipLines passes over up to count lines or about maxBytes, and says how many
// lines that was. It returns io.EOF at the end of the file.
func skipLines(ctx context.Context, reader *bufio.Reader, count int, maxBytes int64) (skipped int, err error) {
	insideLine := false
	for skipped < count && maxBytes > 0 && ctx.Err() == nil {
		if _, err := reader.Peek(1); err != nil {
			if insideLine {
				skipped++
			}
			return skipped, err
		}
		chunk, _ := reader.Peek(reader.Buffered())
		length, lines := len(chunk), bytes.Count(chunk, []byte{'\n'})
		if lines >= count-skipped {
			length, lines = 0, count-skipped
			for range lines {
				length += bytes.IndexByte(chunk[length:], '\n') + 1
			}
		}
		insideLine, skipped, maxBytes = chunk[length-1] != '\n', skipped+lines, maxBytes-int64(length)
		_, _ = reader.Discard(length) // it is buffered
	}
	return skipped, ctx.Err()
}

// readLine consumes a line, and returns at most limit bytes of it after the
// first skip, with its full length. part is good until the next read.
func readLine(ctx context.Context, reader *bufio.Reader, skip, limit int) (part []byte, length int, err error) {
	previous := byte(0)
	for {
		chunk, err := reader.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if len(chunk) == 0 && length == 0 || err != nil && err != io.EOF && !more {
			return nil, 0, err
		}
		wanted := chunk[min(max(skip-length, 0), len(chunk)):]
		wanted = wanted[:min(len(wanted), limit+1-len(part))]
		if length == 0 && !more {
			part = wanted
		} else {
			part = append(part, wanted...)
		}
		length += len(chunk)
		if more {
			if previous = chunk[len(chunk)-1]; ctx.Err() != nil {
				return nil, 0, ctx.Err()
			}
			continue
		}
		if bytes.HasSuffix(chunk, []byte("\r\n")) || string(chunk) == "\n" && previous == '\r' {
			length -= 2
		} else if err == nil {
			length--
		}
		if part = part[:min(len(part), max(length-skip, 0))]; len(part) > limit {
			part = []byte(cli.Prefix(string(part), limit))
		}
		return part, length, nil
	}
}
