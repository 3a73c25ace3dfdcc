package host

import (
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"cinch/host/session"
)

func serveCommand() *cobra.Command {
	var o options
	var tied bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Hold a session for another program to drive",
		Long: `Hold a session for another program to drive. It prints one line of JSON with
the session's id, socket, token and log, and runs until it is told to shut down.
Approvals wait for a client's answer. The protocol is in docs/sessions.md.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			if err := h.checkModel(); err != nil {
				return err
			}
			if h, err = h.inWorktree(cmd.Context()); err != nil {
				return err
			}
			return h.withSession(cmd.Context(), session.Options{Attended: true}, nil, func() error { return h.serve(tied) })
		},
	}
	o.registerWithWorktree(cmd.Flags())
	cmd.Flags().BoolVar(&tied, "until-stdin-closes", false, "also end when stdin closes, so as not to outlive the program that started it")
	return cmd
}

func (h *host) serve(tied bool) error {
	endpoint, err := h.session.Publish()
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(endpoint); err != nil {
		return err
	}
	stdinClosed := make(chan struct{})
	if tied {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			close(stdinClosed)
		}()
	}
	select {
	case <-h.session.Done():
	case <-stdinClosed:
	}
	return nil
}
