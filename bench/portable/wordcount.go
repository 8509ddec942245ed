// Word count in Beam's Go SDK.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"
)

var (
	input  = flag.String("input", "", "Input file pattern")
	output = flag.String("output", "", "Output file")
)

func extractWords(line string, emit func(string)) {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) }) {
		emit(word)
	}
}

func toLine(word string, count int) string { return fmt.Sprintf("%s: %d", word, count) }

func main() {
	register.Function2x0(extractWords)
	register.Function2x1(toLine)
	register.Emitter1[string]()
	flag.Parse()
	beam.Init()

	files, err := filepath.Glob(*input)
	if err != nil {
		log.Fatal(err)
	}
	p, s := beam.NewPipelineWithRoot()
	// Flink would otherwise read every file in one slot.
	lines := textio.ReadAll(s, beam.Reshuffle(s, beam.CreateList(s, files)))
	textio.Write(s, *output, beam.ParDo(s, toLine, stats.Count(s, beam.ParDo(s, extractWords, lines))))
	if _, err := universal.Execute(context.Background(), p); err != nil {
		log.Fatal(err)
	}
}
