package model2vec

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	python    = flag.String("python", "", "a Python that has the model2vec package")
	realModel = flag.String("model", "", "the folder of a model to compare with that package")
)

const tinyTokenizer = `{"normalizer": {"type": "BertNormalizer", "lowercase": true, "strip_accents": null},
	"model": {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
	"vocab": {"[UNK]": 0, "cafe": 1, "un": 2, "##lock": 3, "##locked": 4, "!": 5, "漢": 6}}}`

// tinyTensors has two rows, to which the seven tokens are mapped.
func tinyTensors() []byte {
	header := `{"__metadata__": {}, "embeddings": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]},
		"mapping": {"dtype": "I64", "shape": [7], "data_offsets": [16, 72]}, "weights": {"dtype": "F64", "shape": [7], "data_offsets": [72, 128]}}`
	var data bytes.Buffer
	for _, part := range []any{uint64(len(header)), []byte(header), []float32{1, 0, 0, 1}, []int64{0, 0, 1, 1, 1, 1, 1}, []float64{1, 3, 4, 1, 1, 1, 1}} {
		_ = binary.Write(&data, binary.LittleEndian, part)
	}
	return data.Bytes()
}

func loadFrom(dir string, tokenizer, tensors []byte) (*Model, error) {
	_ = os.WriteFile(filepath.Join(dir, tokenizerFile), tokenizer, 0o644)
	_ = os.WriteFile(filepath.Join(dir, tensorsFile), tensors, 0o644)
	return Load(dir)
}

func TestEmbed(t *testing.T) {
	model, err := loadFrom(t.TempDir(), []byte(tinyTokenizer), tinyTensors())
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	if got := model.Tokens("Café unlocked!漢漢 unlockx\u200b"); !slices.Equal(got, []int32{1, 2, 4, 5, 6, 6}) {
		t.Errorf("tokens: %v", got)
	}
	if got := model.Embed("cafe un"); math.Abs(float64(got[0]-0.6))+math.Abs(float64(got[1]-0.8)) > 1e-6 {
		t.Errorf("vector: %v", got)
	}
	if got := model.Embed("unknown"); !slices.Equal(got, []float32{0, 0}) {
		t.Errorf("an unknown word gave %v", got)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(tinyTokenizer), tinyTensors(), "unlock")
	f.Add([]byte(tinyTokenizer), tinyTensors()[:300], "unlock")
	f.Fuzz(func(t *testing.T, tokenizer, tensors []byte, text string) {
		if model, err := loadFrom(t.TempDir(), tokenizer, tensors); err == nil {
			defer model.Close()
			if got := model.Embed(text); len(got) != model.Dimensions {
				t.Errorf("%d dimensions, not %d", len(got), model.Dimensions)
			}
		}
	})
}

func TestPull(t *testing.T) {
	tensors, damage := tinyTensors(), ""
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/owner/name/resolve/main/" + tokenizerFile:
			if r.Method == http.MethodHead {
				w.Header().Set("X-Repo-Commit", "c0ffee")
				w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(tinyTokenizer), tinyTokenizer))))
			}
			fmt.Fprint(w, tinyTokenizer)
		case "/owner/name/resolve/c0ffee/" + tensorsFile:
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(tensors)))
			http.Redirect(w, r, "/storage", http.StatusFound)
		case "/storage":
			w.Header().Set("Etag", `"something else"`)
			fmt.Fprint(w, string(tensors)+damage)
		default:
			http.NotFound(w, r)
		}
	}))
	defer hub.Close()
	dir := filepath.Join(t.TempDir(), "model")
	pull := func(name string) error {
		return Hub{hub.URL, func(string, int64) io.Writer { return io.Discard }}.Pull(t.Context(), name, dir)
	}
	if err := pull("owner/name"); err != nil {
		t.Fatal(err)
	}
	damage = "x"
	for name, want := range map[string]string{"owner/name": "does not match its checksum", "owner/other": "404"} {
		if err := pull(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	kept, _ := os.ReadFile(filepath.Join(dir, tensorsFile))
	if left, _ := os.ReadDir(filepath.Dir(dir)); !bytes.Equal(kept, tensors) || len(left) != 1 {
		t.Errorf("a failed pull changed the folder: %v", left)
	}
}

func TestAgreesWithPython(t *testing.T) {
	if *python == "" || *realModel == "" {
		t.Skip("it needs -python and -model")
	}
	texts := []string{"func parseHTTPRequest(r *Reader) error {", "Größe, naïve ÉCOLE — 漢字 и текст", "x\u200by\tz $a+b^c 🙂", "tokenization", strings.Repeat("a", 120) + " b"}
	source, _ := os.ReadFile("tokenizer.go")
	texts = append(texts, strings.Split(string(source), "\n")...)
	input, _ := json.Marshal(texts)
	cmd := exec.Command(*python, "-c", `import json, sys, model2vec
print(json.dumps(model2vec.StaticModel.from_pretrained(sys.argv[1], normalize=True).encode(json.load(sys.stdin)).tolist()))`, *realModel)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	var want [][]float32
	if err != nil || json.Unmarshal(output, &want) != nil {
		t.Fatal(err)
	}
	model, err := Load(*realModel)
	if err != nil {
		t.Fatal(err)
	}
	var worst float64
	for i, text := range texts {
		for d, value := range model.Embed(text) {
			if worst = max(worst, math.Abs(float64(value-want[i][d]))); worst > 0.002 {
				t.Fatalf("%q differs by %f", text, worst)
			}
		}
	}
	t.Logf("%d texts differ by at most %.1g in any dimension", len(texts), worst)
}
