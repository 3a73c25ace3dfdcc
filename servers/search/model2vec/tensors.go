package model2vec

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/x448/float16"
)

const maxHeaderBytes = 1 << 20

var errNotTensors = errors.New("it is cut short, or not in the safetensors format")

// An element is how a tensor stores its numbers.
type element struct {
	bytes  int
	decode func([]byte) float32
}

var elements = map[string]element{
	"F64": {8, func(b []byte) float32 { return float32(math.Float64frombits(binary.LittleEndian.Uint64(b))) }},
	"F32": {4, func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }},
	"F16": {2, func(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }},
	"I64": {8, func(b []byte) float32 { return float32(int64(binary.LittleEndian.Uint64(b))) }},
	"I32": {4, func(b []byte) float32 { return float32(int32(binary.LittleEndian.Uint32(b))) }},
	"I8":  {1, func(b []byte) float32 { return float32(int8(b[0])) }},
}

// A tensor is an entry of a safetensors file's header.
type tensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
	data    *io.SectionReader
}

// readTensors reads the header: its length in 8 bytes, and then JSON.
func readTensors(file io.ReaderAt, size int64) (map[string]tensor, error) {
	var length uint64
	if binary.Read(io.NewSectionReader(file, 0, 8), binary.LittleEndian, &length) != nil || length > maxHeaderBytes {
		return nil, errNotTensors
	}
	var header map[string]json.RawMessage
	if json.NewDecoder(io.NewSectionReader(file, 8, int64(length))).Decode(&header) != nil {
		return nil, errNotTensors
	}
	delete(header, "__metadata__")
	tensors, start := map[string]tensor{}, 8+int64(length)
	for name, entry := range header {
		var t tensor
		if json.Unmarshal(entry, &t) != nil || t.Offsets[0] < 0 || t.Offsets[1] < t.Offsets[0] || t.Offsets[1] > size-start {
			return nil, errNotTensors
		}
		bytes := float64(elements[t.Type].bytes)
		if bytes == 0 {
			return nil, fmt.Errorf("its numbers are of the type %.20q, which is not supported", t.Type)
		}
		for _, extent := range t.Shape {
			bytes *= float64(max(extent, 0))
		}
		if t.data = io.NewSectionReader(file, start+t.Offsets[0], t.Offsets[1]-t.Offsets[0]); bytes != float64(t.data.Size()) {
			return nil, errNotTensors
		}
		tensors[name] = t
	}
	return tensors, nil
}

// read fills a list with the numbers from one on.
func (t tensor) read(into []float32, first int) error {
	element := elements[t.Type]
	data := make([]byte, len(into)*element.bytes)
	_, err := t.data.ReadAt(data, int64(first)*int64(element.bytes))
	for i := range into {
		into[i] = element.decode(data[i*element.bytes:])
	}
	return err
}

// all returns nil for a tensor that the file lacks.
func (t tensor) all() ([]float32, error) {
	if t.data == nil {
		return nil, nil
	}
	numbers := make([]float32, t.data.Size()/int64(elements[t.Type].bytes))
	return numbers, t.read(numbers, 0)
}
