// Package stdio is MCP's stdio transport, for both ends. It differs from the
// SDK's in that it parses each message once, answers a bad line instead of
// ending the connection, and lets replies finish when the input ends.
package stdio

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MaxMessageBytes is the limit on one line.
const MaxMessageBytes = 64 << 20

// drainTime is how long calls get to reply once the input has ended. It lets
// `printf ... | server` work, and a server still ends promptly.
const drainTime = 300 * time.Millisecond

var errTooLong = fmt.Errorf("a message is over the limit of %d MiB", MaxMessageBytes>>20)

// Transport connects over a pair of streams. Closing the connection closes both.
type Transport struct {
	In  io.ReadCloser
	Out io.WriteCloser
	// Serves is set at the server's end, which answers bad lines with an error.
	// A client skips them: they are a server's stray logging.
	Serves bool
	// Mend, if set, may rewrite each message before it is decoded.
	Mend func([]byte) []byte
}

// Connect implements [mcp.Transport].
func (t Transport) Connect(context.Context) (mcp.Connection, error) {
	c := &conn{Transport: t, messages: make(chan jsonrpc.Message), closed: make(chan struct{}), open: map[jsonrpc.ID]*batch{}}
	go c.receive()
	return c, nil
}

type conn struct {
	Transport
	// messages is fed by a goroutine, since closing stdin does not end a read of it.
	messages  chan jsonrpc.Message
	readErr   error
	closed    chan struct{}
	closeOnce sync.Once

	mu sync.Mutex // guards Out and open
	// open holds the peer's unanswered calls, each with its batch if it has one.
	open       map[jsonrpc.ID]*batch
	unanswered sync.WaitGroup
}

// A batch gathers replies to send as one array, as revision 2025-03-26 requires.
type batch struct {
	waiting int
	replies [][]byte
}

func (c *conn) SessionID() string { return "" }

func (c *conn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-c.messages:
		if !ok {
			return nil, c.readErr
		}
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *conn) receive() {
	defer close(c.messages)
	reader := bufio.NewReaderSize(c.In, 64<<10)
	for c.readErr == nil {
		line, err := readLine(reader)
		if errors.Is(err, errTooLong) && c.Serves {
			c.reject(err)
			continue
		}
		c.readErr = err
		for _, message := range c.parse(bytes.TrimSpace(line)) {
			select {
			case c.messages <- message:
			case <-c.closed:
				c.readErr = io.EOF
				return
			}
		}
	}
	answered := make(chan struct{})
	go func() {
		c.unanswered.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(drainTime):
	}
}

// readLine returns a slice that is good until the next read. It consumes all
// of a line that is too long.
func readLine(reader *bufio.Reader) ([]byte, error) {
	line, err := reader.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	whole := bytes.Clone(line)
	for errors.Is(err, bufio.ErrBufferFull) {
		if line, err = reader.ReadSlice('\n'); len(whole) <= MaxMessageBytes {
			whole = append(whole, line...)
		}
	}
	if len(whole) > MaxMessageBytes {
		return nil, errTooLong
	}
	return whole, err
}

func (c *conn) parse(line []byte) []jsonrpc.Message {
	if len(line) == 0 {
		return nil
	}
	parts, group := []json.RawMessage{line}, (*batch)(nil)
	if line[0] == '[' {
		parts, group = nil, &batch{}
		if err := json.Unmarshal(line, &parts); err != nil {
			c.reject(err)
			return nil
		}
	}
	var messages []jsonrpc.Message
	for _, part := range parts {
		if c.Mend != nil {
			part = c.Mend(part)
		}
		message, err := decode(part)
		if err != nil {
			c.reject(err)
			continue
		}
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			c.expectReply(request.ID, group)
		}
		messages = append(messages, message)
	}
	return messages
}

func (c *conn) expectReply(id jsonrpc.ID, group *batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, repeated := c.open[id]; !repeated {
		c.open[id] = group
		c.unanswered.Add(1)
		if group != nil {
			group.waiting++
		}
	}
}

func (c *conn) reject(cause error) {
	if !c.Serves {
		return
	}
	problem, _ := json.Marshal(jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "not a JSON-RPC message: " + cause.Error()})
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintf(c.Out, `{"jsonrpc":"2.0","id":null,"error":%s}`+"\n", problem)
}

func (c *conn) Write(ctx context.Context, message jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	data, err := encode(message)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if response, ok := message.(*jsonrpc.Response); ok {
		if group, isOpen := c.open[response.ID]; isOpen {
			delete(c.open, response.ID)
			defer c.unanswered.Done()
			if group != nil {
				if group.replies = append(group.replies, data); len(group.replies) < group.waiting {
					return nil
				}
				data = fmt.Appendf(nil, "[%s]", bytes.Join(group.replies, []byte(",")))
			}
		}
	}
	if pipe, ok := c.Out.(*os.File); ok && !c.Serves {
		// Half a message cannot be taken back, so a server that does not read is hung up on.
		written := make(chan struct{})
		defer close(written)
		defer context.AfterFunc(ctx, func() {
			select {
			case <-written:
			case <-time.After(drainTime):
				pipe.Close()
			}
		})()
	}
	_, err = c.Out.Write(append(data, '\n'))
	return err
}

func (c *conn) Close() (err error) {
	c.closeOnce.Do(func() {
		close(c.closed)
		err = errors.Join(c.Out.Close(), c.In.Close())
	})
	return err
}
