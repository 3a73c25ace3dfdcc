// Package model2vec runs static embedding models in the format of the Python
// package of that name. A text's vector is the mean of its tokens' vectors.
package model2vec

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"cinch/internal/workspace"
)

// The files of a model.
const (
	tokenizerFile = "tokenizer.json"
	tensorsFile   = "model.safetensors"
)

const (
	maxTokenizerBytes = 64 << 20
	maxDimensions     = 4096
)

// A Model is safe for concurrent use.
type Model struct {
	// ID tells models apart whose vectors must not be compared.
	ID         uint64
	Dimensions int
	*tokenizer

	file       *os.File
	embeddings tensor
	// mapping gives each token's row, and weights its factor. Both may be empty.
	mapping, weights []float32
	// vectors are read when they are first needed, as a project uses few.
	vectors []atomic.Pointer[[]float32]
}

// Load opens the model in a folder.
func Load(dir string) (*Model, error) {
	listing, err := workspace.ReadFile(filepath.Join(dir, tokenizerFile), maxTokenizerBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, workspace.Cause(err))
	}
	m := new(Model)
	if m.tokenizer, err = parseTokenizer(listing); err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	if m.file, err = os.Open(filepath.Join(dir, tensorsFile)); err == nil {
		err = m.openTensors()
	}
	if err != nil {
		m.Close()
		return nil, fmt.Errorf("%s: %w", tensorsFile, workspace.Cause(err))
	}
	m.ID = xxhash.Sum64(listing) ^ xxhash.Sum64String(Version(dir))
	return m, nil
}

// Version changes when the model in a folder does. It is "" if there is none.
func Version(dir string) string {
	info, err := os.Stat(filepath.Join(dir, tensorsFile))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// Close ends the use of a model.
func (m *Model) Close() { m.file.Close() }

func (m *Model) openTensors() error {
	info, err := m.file.Stat()
	if err != nil {
		return err
	}
	tensors, err := readTensors(m.file, info.Size())
	if err != nil {
		return err
	}
	if m.embeddings = tensors["embeddings"]; len(m.embeddings.Shape) != 2 || m.embeddings.Shape[1] == 0 || m.embeddings.Shape[1] > maxDimensions {
		return errors.New("it has no matrix named embeddings, so it is not a model2vec model")
	}
	m.Dimensions, m.vectors = m.embeddings.Shape[1], make([]atomic.Pointer[[]float32], m.size)
	if m.mapping, err = tensors["mapping"].all(); err != nil {
		return err
	}
	if m.weights, err = tensors["weights"].all(); err != nil {
		return err
	}
	return m.checkSizes()
}

func (m *Model) checkSizes() error {
	rows := m.embeddings.Shape[0]
	fits := (len(m.mapping) >= m.size || len(m.mapping) == 0 && rows >= m.size) && (len(m.weights) >= m.size || len(m.weights) == 0)
	for _, row := range m.mapping {
		fits = fits && row >= 0 && int(row) < rows
	}
	if !fits {
		return errors.New("it does not fit the tokenizer's vocabulary")
	}
	return nil
}

func (m *Model) vector(token int32) []float32 {
	if known := m.vectors[token].Load(); known != nil {
		return *known
	}
	row, vector := int(token), make([]float32, m.Dimensions)
	if len(m.mapping) > 0 {
		row = int(m.mapping[token])
	}
	_ = m.embeddings.read(vector, row*m.Dimensions) // a file that has shrunk leaves zeros
	if len(m.weights) > 0 {
		scale(vector, m.weights[token])
	}
	m.vectors[token].Store(&vector)
	return vector
}

// Sum adds up the vectors of a text's tokens. The caller must not change the result.
func (m *Model) Sum(text string) []float32 {
	tokens := m.Tokens(text)
	if len(tokens) == 1 {
		return m.vector(tokens[0])
	}
	sum := make([]float32, m.Dimensions)
	for _, token := range tokens {
		Add(sum, m.vector(token), 1)
	}
	return sum
}

// Embed returns the vector of a text, of length 1 unless no token is known.
func (m *Model) Embed(text string) []float32 {
	vector := slices.Clone(m.Sum(text))
	Normalise(vector)
	return vector
}

// Add adds a multiple of a vector to sum.
func Add(sum, vector []float32, factor float32) {
	for len(sum) >= 4 && len(vector) >= 4 { // the compiler does not unroll loops
		sum[0], sum[1], sum[2], sum[3] = sum[0]+factor*vector[0], sum[1]+factor*vector[1], sum[2]+factor*vector[2], sum[3]+factor*vector[3]
		sum, vector = sum[4:], vector[4:]
	}
	for i, value := range vector {
		sum[i] += factor * value
	}
}

func scale(vector []float32, factor float32) {
	for i := range vector {
		vector[i] *= factor
	}
}

// Dot is the cosine, for vectors of length 1.
func Dot(a, b []float32) (sum float32) {
	for i, value := range a {
		sum += value * b[i]
	}
	return sum
}

// Normalise gives a vector the length 1, unless it is zero.
func Normalise(vector []float32) {
	if square := Dot(vector, vector); square > 0 {
		scale(vector, float32(1/math.Sqrt(float64(square))))
	}
}
