package fetch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// spellNumbers turns a list that Markdown would number differently into bullets, each with its number as text.
func spellNumbers(list *html.Node) {
	items := slices.DeleteFunc(dom.AllChildElements(list), func(n *html.Node) bool { return n.DataAtom != atom.Li })
	kind, number, step := dom.GetAttributeOr(list, "type", "1"), 1, 1
	if _, isReversed := dom.GetAttribute(list, "reversed"); isReversed {
		number, step = len(items), -1
	}
	number = numberOr(list, "start", number)
	isPlain := kind == "1" && step == 1
	for i, item := range items {
		isPlain = isPlain && item.FirstChild != nil && numberOr(item, "value", number+i) == number+i
	}
	if isPlain {
		return
	}
	list.Data, list.DataAtom = "ul", atom.Ul
	for _, item := range items {
		number = numberOr(item, "value", number)
		item.InsertBefore(&html.Node{Type: html.TextNode, Data: "(" + numeral(number, kind) + ") "}, item.FirstChild)
		number += step
	}
}

func numberOr(n *html.Node, key string, usual int) int {
	if text, ok := dom.GetAttribute(n, key); ok {
		if number, err := strconv.Atoi(text); err == nil {
			return number
		}
	}
	return usual
}

func numeral(number int, kind string) (text string) {
	switch {
	case number > 0 && strings.EqualFold(kind, "a"):
		for ; number > 0; number = (number - 1) / 26 {
			text = string(rune(kind[0])+rune((number-1)%26)) + text
		}
		return text
	case number > 0 && number < 40 && kind == "i":
		return strings.Repeat("x", number/10) + strings.Split(",i,ii,iii,iv,v,vi,vii,viii,ix", ",")[number%10]
	case kind == "I":
		return strings.ToUpper(numeral(number, "i"))
	}
	return strconv.Itoa(number)
}
