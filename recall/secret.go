package recall

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// holdsSecrets goes by the names under which programs and people keep them.
// Source code about secrets, such as credentials.go, holds none.
func holdsSecrets(file string) bool {
	dir, name := path.Split("/" + strings.ToLower(file))
	// A copy is as secret as its original.
	name, _, _ = strings.Cut(strings.Trim(name, "#"), " copy")
	name, _, _ = strings.Cut(name, " (")
	for _, suffix := range []string{"~", ".bak", ".backup", ".old", ".orig", ".save"} {
		name = strings.TrimSuffix(name, suffix)
	}
	extension := path.Ext(name)
	if extension != "" && extension != name && strings.Trim(extension, ".-_0123456789") == "" && holdsSecrets(dir[1:]+strings.TrimSuffix(name, extension)) {
		return true
	}
	isData := slices.Contains([]string{"", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".txt", ".xml", ".properties", ".csv"}, extension)
	switch extension {
	case ".env", ".envrc", ".flaskenv", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".gpg", ".ovpn", ".keytab", ".kubeconfig",
		".tfvars", ".tfstate", ".secret", ".secrets", ".token", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dockercfg", ".s3cfg", ".boto", ".vault-token":
		return true
	}
	switch name {
	case "_netrc", "kubeconfig", ".dev.vars", ".my.cnf", "pgpass.conf", "auth.json", "token.json", "wp-config.php", "local.settings.json":
		return true
	}
	for _, prefix := range []string{".env.", ".env-", ".env_", ".envrc.", ".dev.vars.", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	for _, folder := range []string{"/.ssh/", "/.aws/", "/.gnupg/", "/.kube/", "/.secrets/"} {
		if strings.Contains(dir, folder) {
			return true
		}
	}
	if strings.Contains("."+name, ".env.") && languageOf(name) == "" {
		return true
	}
	return isData && (strings.HasSuffix(dir, "/secrets/") || strings.HasSuffix(dir, "/.docker/") || strings.HasSuffix(name, ".tfvars.json") ||
		slices.ContainsFunc(strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' }), func(word string) bool {
			return slices.Contains([]string{"secret", "secrets", "credential", "credentials", "creds", "password", "passwords", "apikey", "apikeys"}, word)
		}))
}

// secretShape is a kind of credential that can be told by sight. Its pattern
// is tried only where the marker stands, and its group is the secret part.
type secretShape struct {
	marker  string
	pattern *regexp.Regexp
}

const (
	privateKeyMarker = "PRIVATE KEY"
	// wordEnding is a marker only at the start of a word, unlike in "task-".
	wordEnding = "sk-"
)

var secretShapes = sync.OnceValue(func() (shapes []secretShape) {
	for _, shape := range [][2]string{
		// What stands between a key's lines is a line end, or a language's way to write one.
		{privateKeyMarker, `(?: BLOCK)?-----((?:\s|\\[rn]|["'+,;]|[\w-]+: .*)*[\w+/=]{40}(?s:.*?))(?:-----END|\z)`},
		{"://", `[^\s/:@"']*:([^\s/@"'$<{%]{4,})@`},
		{"KIA", `([A-Z0-9]{16})\b`},
		{"AIza", `([\w-]{35})`},
		{"ghp_", `(\w{30,})`}, {"gho_", `(\w{30,})`}, {"ghs_", `(\w{30,})`}, {"_pat_", `([0-9]\w{40,})`}, {"glpat-", `([\w-]{20,})`},
		{"xox", `[abprs]-([0-9][\w-]{20,})`},
		{"k_live_", `(\w{20,})`},
		{wordEnding, `([\w-]*[A-Za-z0-9]{20}[\w-]*)`},
		{`"auth"`, `\s*:\s*"([\w+/=]{16,})"`},
		{"AGE-SECRET-KEY-", `(\w{50,})`},
	} {
		shapes = append(shapes, secretShape{shape[0], regexp.MustCompile(`^` + shape[1])})
	}
	return shapes
})

// setting is a password or the like in a file of settings, unless it only refers to one.
var setting = sync.OnceValue(func() *regexp.Regexp {
	const (
		name  = `(?:passw(?:or)?d|passphrase|(?:\b|_)pass|[;_]pwd|secret|token|(?:api|access|secret|private|master|signing|encryption|account)[_-]?key(?:_base)?)`
		start = `[^\s"'$<{%\[^~]`
	)
	return regexp.MustCompile(`(?i)` +
		// After a colon, words in quotes are more often a translation than a password.
		`(?:` + name + `[ \t]*=|passphrase["']?[ \t]*:)[ \t]*["'](` + start + `[^\n"']{5,})["']|` +
		name + `>(` + start + `[^\s<]{5,})</|` +
		// A name may be paired with a "value", as in Kubernetes and web.config.
		name + `(?:["']?,?\s+["']?value)?["']?[ \t]*[:=][ \t]*["']?(` + start + `[^\s"']{5,})`)
})

func (r *record) hasSettings() bool { return r.Kind == Config || r.Language == "shell" }

// conceal overwrites the credentials in a text with stars, keeping its length
// and its lines. hasKey says that a private key was among them.
func conceal(text string, hasSettings bool) (clean string, hasKey bool) {
	// Looking only this far after each marker keeps the work linear.
	const longestToken, longestKey = 400, 16 << 10
	var masked []byte
	mask := func(start, end int) {
		if masked == nil {
			masked = []byte(text)
		}
		for i := start; i < end; i++ {
			if masked[i] != '\n' {
				masked[i] = '*'
			}
		}
	}
	for _, shape := range secretShapes() {
		reach := longestToken
		if shape.marker == privateKeyMarker {
			reach = longestKey
		}
		for at := 0; ; {
			i := strings.Index(text[at:], shape.marker)
			if i < 0 {
				break
			}
			start := at + i
			if at = start + len(shape.marker); shape.marker == wordEnding && start > 0 && (text[start-1] == '-' || isWordRune(rune(text[start-1]))) {
				continue
			}
			if found := shape.pattern.FindStringSubmatchIndex(text[at:min(at+reach, len(text))]); found != nil {
				mask(at+found[2], at+found[3])
				at, hasKey = at+found[3], hasKey || shape.marker == privateKeyMarker
			}
		}
	}
	for at, rest := 0, text; hasSettings && rest != ""; at = len(text) - len(rest) {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		// The pattern is slow, and few lines can match.
		lower := strings.ToLower(line)
		if !slices.ContainsFunc([]string{"pass", "pwd", "secret", "token", "key"}, func(word string) bool { return strings.Contains(lower, word) }) {
			continue
		}
		if next, _, _ := strings.Cut(rest, "\n"); strings.Contains(next, "value") {
			line += "\n" + next
		}
		for _, found := range setting().FindAllStringSubmatchIndex(line, -1) {
			for group := range slices.Chunk(found[2:], 2) {
				mask(at+group[0], at+group[1])
			}
		}
	}
	if masked == nil {
		return text, false
	}
	return string(masked), hasKey
}

// isSecretStore recognises by their text the files that have no telling name:
// a Kubernetes Secret, a kubeconfig and a PuTTY key.
func isSecretStore(text string) bool {
	return strings.HasPrefix(text, "PuTTY-User-Key-File") || strings.Contains(text, "client-key-data: ") ||
		strings.Contains(text, "Secret") && kubernetes().kind.MatchString(text) && kubernetes().data.MatchString(text)
}

// kubernetes has the two keys of a Secret, in YAML or JSON, alone or in a list.
var kubernetes = sync.OnceValue(func() (p struct{ kind, data *regexp.Regexp }) {
	p.kind, p.data = regexp.MustCompile(`\bkind"?: *["']?Secret\b`), regexp.MustCompile(`\b(?:data|stringData)"?:`)
	return p
})
