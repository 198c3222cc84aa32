//go:build !darwin

package main

import "os"

// opener is the program that shows a URL in the default browser, or "" without a desktop.
func opener() string {
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return ""
	}
	return "xdg-open"
}
