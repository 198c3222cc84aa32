// Package docs embeds the manual, so that agents read the pages of the very build that they talk to.
package docs

import "embed"

// Pages are the manual's Markdown files.
//
//go:embed *.md reference/*.md
var Pages embed.FS
