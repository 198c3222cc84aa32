package main

import (
	"testing"

	"github.com/quiver/quiver/internal/quivertest"
)

func TestBrainAndDecisionCommands(t *testing.T) { quivertest.RunScripts(t, "testdata/brain") }
