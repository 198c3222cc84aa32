package main

import (
	"testing"

	"github.com/quiver/quiver/internal/quivertest"
)

func TestServerAndSetupCommands(t *testing.T) { quivertest.RunScripts(t, "testdata/mcp") }
