package vault

import "io/fs"

// Schema is the store's migrations, for checking it.
func Schema() fs.FS { return migrations }
