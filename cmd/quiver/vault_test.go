package main

import (
	"testing"

	"github.com/quiver/quiver/internal/quivertest"
)

func TestVaultCommands(t *testing.T) { quivertest.RunScripts(t, "testdata/vault") }
