package search

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"golang.org/x/text/unicode/norm"
)

// Longer runs are hashes and encoded data, which nobody searches for.
const maxWordBytes = 64

var stopWords = sync.OnceValue(func() analysis.TokenMap {
	words := analysis.NewTokenMap()
	_ = words.LoadBytes(en.EnglishStopWords)
	return words
})

// Analyzer turns text into terms. It remembers the stems that it has made, so
// one should serve a whole batch of documents, on one goroutine.
type Analyzer struct {
	stems map[string]string
}

// Terms calls yield with each term of text. Identifiers are split at case,
// digit and punctuation boundaries, English words are stemmed and stop words
// dropped, and Chinese, Japanese and Korean text becomes overlapping pairs.
func (a *Analyzer) Terms(text string, yield func(term string)) {
	Words(norm.NFKC.String(text), func(word string) {
		if term := a.stem(word); term != "" {
			yield(term)
		}
	})
}

func (a *Analyzer) stem(word string) string {
	term, known := a.stems[word]
	if known || len(word) > maxWordBytes {
		return term
	}
	if lower := strings.ToLower(word); !stopWords()[lower] {
		token := &analysis.Token{Term: []byte(lower)}
		en.NewEnglishStemmerFilter().Filter(analysis.TokenStream{token})
		term = string(token.Term)
	}
	if a.stems == nil {
		a.stems = map[string]string{}
	}
	a.stems[strings.Clone(word)] = term
	return term
}

type class int

const (
	gap class = iota
	lower
	upper
	digit
	ideograph
)

func classOf(r rune) class {
	switch {
	case r >= 0x1100 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)):
		return ideograph
	case unicode.IsUpper(r):
		return upper
	case unicode.IsLetter(r), r >= utf8.RuneSelf && unicode.IsMark(r):
		return lower
	case unicode.IsDigit(r):
		return digit
	}
	return gap
}

// Words calls yield with each word of text as it is written: "parseHTTPHeader2"
// gives parse, HTTP, Header and 2.
func Words(text string, yield func(word string)) {
	start, previous, before := 0, 0, gap
	for i, r := range text {
		now := classOf(r)
		switch {
		case before == ideograph && now == ideograph:
			yield(text[previous : i+utf8.RuneLen(r)])
		case before == upper && now == lower:
			// The last capital of an acronym starts the next word, but "URLs" is one.
			if previous > start && !isPluralEnding(text[i:]) {
				yield(text[start:previous])
				start = previous
			}
		case now != before:
			if before != gap && (before != ideograph || previous == start) {
				yield(text[start:i])
			}
			start = i
		}
		previous, before = i, now
	}
	if before != gap && (before != ideograph || previous == start) {
		yield(text[start:])
	}
}

func isPluralEnding(rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest[1:])
	return rest[0] == 's' && classOf(next) != lower
}
