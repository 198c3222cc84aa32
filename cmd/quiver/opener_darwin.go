package main

// opener shows a URL in the default browser.
func opener() string { return "open" }
