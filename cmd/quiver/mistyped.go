package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// noSuchCommand refuses an argument of a command that only holds others, and names what may have been meant.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var verbs, meant []string
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			verbs = append(verbs, child.Name())
		}
		// The noun may have been left out, as in "quiver sync".
		for _, verb := range child.Commands() {
			if verb.Name() == args[0] {
				meant = append(meant, "`"+verb.CommandPath()+"`")
			}
		}
	}
	if meant == nil {
		cmd.SuggestionsMinimumDistance = min(2, len(args[0])/2)
		for _, name := range cmd.SuggestionsFor(args[0]) {
			meant = append(meant, "`"+cmd.CommandPath()+" "+name+"`")
		}
	}
	switch {
	case meant != nil:
		return fmt.Errorf("unknown command %q: did you mean %s?", args[0], strings.Join(meant, " or "))
	case cmd.HasParent():
		return fmt.Errorf("unknown command %q: `%s` has %s", args[0], cmd.CommandPath(), strings.Join(verbs, ", "))
	}
	return fmt.Errorf("unknown command %q: see `quiver --help`", args[0])
}

// badFlag looks at the words before the flag, where the mistake often is.
func badFlag(cmd *cobra.Command, err error) error {
	before := cmd.Flags().Args()
	switch {
	case cmd.HasSubCommands() && len(before) > 0:
		return noSuchCommand(cmd, before)
	case strings.Contains(cmd.Use, "-- COMMAND") && len(before) > 1:
		return fmt.Errorf("%w; put -- before the server's command: %s NAME -- COMMAND [ARG...]", err, cmd.CommandPath())
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}
