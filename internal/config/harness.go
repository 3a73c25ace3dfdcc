package config

// A Harness is another agent, which speaks the Agent Client Protocol on stdio.
type Harness struct {
	Command string            `json:"command"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}
