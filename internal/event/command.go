package event

// Action is what a command asks of a session.
type Action string

// The actions.
const (
	// Prompt starts a turn of the main agent.
	Prompt Action = "prompt"
	// Steer and Queue are like Prompt while the main agent is idle. Otherwise the text
	// reaches it after its current round, or once it is done.
	Steer Action = "steer"
	Queue Action = "queue"
	// HandOff takes one of the steps that the main agent has offered.
	HandOff Action = "handoff"
	// Amend logs a title or a rewind.
	Amend Action = "amend"
	// Follow streams the events after a sequence number.
	Follow Action = "follow"
	// Respond settles an approval or a question. The first answer wins.
	Respond Action = "answer"
	// Cancel stops the main agent's turn.
	Cancel Action = "cancel"
	// Delegate runs a child and streams its events. Hanging up stops the child.
	Delegate Action = "delegate"
	// Compact has the main agent's context summarised, as a turn of its own.
	Compact Action = "compact"
	// Reload reads the servers and the permission rules again.
	Reload Action = "reload"
	// Shutdown ends the session.
	Shutdown Action = "shutdown"
)

// A Command is the one line that a client sends on a connection. The session
// sends back a [Reply], and then events if the action streams.
type Command struct {
	Token  string `json:"token"`
	Action Action `json:"action"`
	Text   string `json:"text,omitempty"`
	// Choice, with a prompt, holds from then on.
	Choice
	// Label picks a handoff. The default is the first.
	Label string `json:"label,omitempty"`
	// Replaces is the Seq of a request that a prompt takes the place of, with all that followed.
	Replaces int     `json:"replaces,omitempty"`
	Event    *Event  `json:"event,omitempty"`
	After    int     `json:"after,omitempty"`
	Answer   *Answer `json:"answer,omitempty"`
	Task     *Task   `json:"task,omitempty"`
}

// A Reply says whether a command was taken.
type Reply struct {
	Error string `json:"error,omitempty"`
}

// A Task is the work for one turn of an agent.
type Task struct {
	Prompt      string `json:"prompt"`
	Description string `json:"description,omitempty"`
	AgentName   string `json:"agentName,omitempty"`
	Model       string `json:"model,omitempty"`
	// ReadOnly, Deny and Fence narrow the session's policy. Nothing can widen it.
	ReadOnly bool     `json:"readOnly,omitempty"`
	Deny     []string `json:"deny,omitempty"`
	Fence    []string `json:"fence,omitempty"`
}

// An Endpoint is what `cinch serve` prints: the way into its session.
type Endpoint struct {
	ID     string `json:"id"`
	Socket string `json:"socket"`
	Token  string `json:"token"`
	Log    string `json:"log"`
}
