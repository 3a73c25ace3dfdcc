package e2e

import "strings"

func (w *wire) errors(paths ...string) result {
	w.Helper()
	return w.call("get_errors", object{"filePaths": paths})
}

func (w *wire) usages(symbol, path string) result {
	w.Helper()
	return w.call("list_code_usages", object{"symbol": symbol, "filePath": path})
}

func (w *wire) news() result {
	w.Helper()
	text, _ := w.request("resources/read", object{"uri": "cinch://context"})["contents"].([]any)[0].(object)["text"].(string)
	return result{w: w, text: text}
}

// awaitNews reads again for as long as a server is too slow.
func (w *wire) awaitNews() (r result) {
	w.Helper()
	eventually(w.T, "the news is complete", func() bool {
		before, _, isLate := strings.Cut(w.news().text, "is still checking")
		r = result{w: w, text: r.text + before[:max(0, map[bool]int{true: strings.LastIndexByte(before, '['), false: len(before)}[isLate])]}
		return !isLate
	})
	return r
}
