package stdio

import (
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/segmentio/encoding/json"
)

// maxShallowBytes is a size at which no nesting can exhaust the stack.
const maxShallowBytes = 64 << 10

// decode reads the envelope of an ordinary message itself, for which the SDK
// would allocate 64 KB. All else goes to the SDK, which also limits nesting.
func decode(data []byte) (jsonrpc.Message, error) {
	var wire struct {
		Version string          `json:"jsonrpc"`
		ID      any             `json:"id"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
		Result  json.RawMessage `json:"result"`
	}
	if len(data) <= maxShallowBytes {
		rest, err := json.Parse(data, &wire, json.DontMatchCaseInsensitiveStructFields)
		switch id, idErr := jsonrpc.MakeID(wire.ID); {
		case err != nil || idErr != nil || len(rest) > 0 || wire.Version != "2.0":
		case wire.Method != "":
			return &jsonrpc.Request{ID: id, Method: wire.Method, Params: []byte(wire.Params)}, nil
		case id.IsValid() && len(wire.Result) > 0 && wire.Result[0] == '{':
			return &jsonrpc.Response{ID: id, Result: []byte(wire.Result)}, nil
		}
	}
	return jsonrpc.DecodeMessage(data)
}

// encode splices a result in as it is: the SDK has just compacted it.
func encode(message jsonrpc.Message) ([]byte, error) {
	response, ok := message.(*jsonrpc.Response)
	if !ok || response.Error != nil || len(response.Result) == 0 {
		return jsonrpc.EncodeMessage(message)
	}
	id, err := json.Marshal(response.ID.Raw())
	data := make([]byte, 0, len(response.Result)+len(id)+64)
	data = append(append(data, `{"jsonrpc":"2.0","id":`...), id...)
	data = append(append(data, `,"result":`...), response.Result...)
	return append(data, '}'), err
}
