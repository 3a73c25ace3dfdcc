package symbols

import "bytes"

// An outline collects the headings of Markdown, each of which spans its section.
type outline struct {
	text  []byte
	found []definition
	// open holds, for each level, one more than the index of the section still open.
	open [7]int
	// paragraph is what an underline would make a heading.
	paragraph span
	// inBlock marks the lines of a list, quote, table or HTML block, which take no underline.
	inBlock bool
	// fence ends the code block or comment that the scan is in.
	fence []byte
}

func headings(text []byte) []definition {
	o := outline{text: text}
	var written int32
	for at := frontMatterEnd(text); at < len(text); at = nextLine(text, at) {
		line := trimmed(text, span{int32(at), int32(lineEnd(text, at))})
		if line.start == line.end {
			o.paragraph, o.inBlock = span{}, false
			continue
		}
		o.read(line, int(line.start)-at >= 4 || text[at] == '\t')
		written = line.end
	}
	o.closeSections(1, written)
	return o.found
}

func frontMatterEnd(text []byte) int {
	first := string(bytes.TrimSpace(text[:lineEnd(text, 0)]))
	for at := nextLine(text, 0); at < len(text) && (first == "---" || first == "+++"); at = nextLine(text, at) {
		if string(bytes.TrimSpace(text[at:lineEnd(text, at)])) == first {
			return nextLine(text, at)
		}
	}
	return 0
}

func (o *outline) read(at span, indented bool) {
	line, paragraph := at.of(o.text), o.paragraph
	mark, rest := line[0], bytes.TrimLeft(line, string(line[:1]))
	run := len(line) - len(rest)
	o.paragraph = span{}
	switch {
	case string(o.fence) == "-->":
		if bytes.Contains(line, o.fence) {
			o.fence = nil
		}
	case o.fence != nil:
		if len(rest) == 0 && bytes.HasPrefix(line, o.fence) {
			o.fence = nil
		}
	case run >= 3 && (mark == '~' || mark == '`' && bytes.IndexByte(rest, '`') < 0):
		o.fence = line[:run]
	case indented:
	case hasPrefix(line, "<!--") && !bytes.Contains(line, []byte("-->")):
		o.fence = []byte("-->")
	case mark == '#' && run <= 6 && len(rest) > 0 && rest[0] <= ' ':
		if open := bytes.TrimRight(rest, "#"); open[len(open)-1] <= ' ' {
			rest = open
		}
		if id := bytes.LastIndexByte(rest, '{'); id > 0 && hasPrefix(bytes.TrimLeft(rest[id+1:], " "), "#") {
			rest = rest[:id]
		}
		o.add(run, at, trimmed(o.text, span{at.start + int32(run), at.start + int32(run+len(rest))}))
	case len(rest) == 0 && (mark == '=' || mark == '-'):
		o.add(1+bytes.IndexByte([]byte("=-"), mark), paragraph, paragraph)
	case startsBlock(line):
		o.inBlock = true
	case paragraph.end > 0:
		o.paragraph = span{paragraph.start, at.end}
	case !o.inBlock:
		o.paragraph = at
	}
}

func startsBlock(line []byte) bool {
	return bytes.IndexByte([]byte("<>|"), line[0]) >= 0 || hasPrefix(bytes.TrimLeft(line, "0123456789"), ". ") ||
		hasPrefix(line, "- ") || hasPrefix(line, "* ") || hasPrefix(line, "+ ")
}

func (o *outline) add(level int, head, name span) {
	if o.inBlock = false; name.start == name.end {
		return
	}
	o.closeSections(level, int32(len(bytes.TrimRight(o.text[:head.start], " \t\r\n"))))
	o.found = append(o.found, definition{span: head, lead: head.start, body: head.end, name: name, kind: Heading})
	o.open[level] = len(o.found)
}

func (o *outline) closeSections(level int, end int32) {
	for ; level < len(o.open); level++ {
		if o.open[level] > 0 {
			o.found[o.open[level]-1].end, o.open[level] = end, 0
		}
	}
}
