package redact

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/dispatcher/task"
)

// secretName matches the end of a name. The short words must stand alone, or
// "monkey" and "design" would match.
const secretName = `(?:passw(?:or)?d|passphrase|secret|token|credentials?|signature|authorization|cookie|session(?:_?id)?` +
	`|(?:api|app|access|secret|private)key|(?:\b|_)(?:pass|pwd|key|sig|sign|auth))`

var (
	isSecretName = regexp.MustCompile(`(?i)` + secretName + `$`)
	// In each pattern, the group that matches is the credential.
	patterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)` + secretName + `\\?["']?[ \t]*[:=][ \t]*(?:(?:bearer|basic|token) +)?` + value),
		regexp.MustCompile(`(?i)--[\w-]*` + secretName + ` +` + value),
		regexp.MustCompile(`(?i)\b(?:password|identified by) +'([^']+)'`),
		regexp.MustCompile(`(?i)<\w*` + secretName + `>([^<]+)</`),
		regexp.MustCompile(`\bBearer +([\w.~+/=-]+)`),
		regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`),
		regexp.MustCompile(`\s(?:-u|--user) *["']?[^\s:]+:([^\s"']+)`),
		regexp.MustCompile(`\b(?:mysql\w*|sshpass)\b[^\n]{0,200}?\s-p` + value),
		regexp.MustCompile(`\b(?:redis-cli\b[^\n]{0,200}?\s-a|sshpass -p) +` + value),
	}
	longWord = regexp.MustCompile(`[\w-]{16,}`)
	random   = regexp.MustCompile(`[[:alnum:]]{16}|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	// A name with a number in it, such as quarterlyreport2027, changes less often.
	interleaved = regexp.MustCompile(`\d[[:alpha:]].*\d|\d.*[[:alpha:]]\d`)
)

const value = `(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)\\"|([^\s"'\\&;,)}]+))`

// IsSecretName reports whether a header, variable or param of this name holds a credential.
func IsSecretName(name string) bool { return isSecretName.MatchString(name) }

// Span is the bytes from Start up to End.
type Span struct{ Start, End int }

// Find returns where the credentials in text are, in order and without overlap.
// A reference to one, such as $TOKEN or {token}, is not a credential.
func Find(text string) []Span {
	var found []Span
	for _, pattern := range patterns {
		for _, groups := range pattern.FindAllStringSubmatchIndex(text, -1) {
			for group := range slices.Chunk(groups[2:], 2) {
				if group[0] >= 0 && !strings.ContainsRune("${[`", rune(text[group[0]])) {
					found = append(found, Span{group[0], group[1]})
				}
			}
		}
	}
	for _, at := range longWord.FindAllStringIndex(text, -1) {
		if word := text[at[0]:at[1]]; random.MatchString(word) && interleaved.MatchString(word) {
			found = append(found, Span{at[0], at[1]})
		}
	}
	slices.SortFunc(found, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var merged []Span
	for _, span := range found {
		if last := len(merged) - 1; last >= 0 && span.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, span.End)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

// Secrets is a list of texts to hide.
type Secrets []task.Secret

// In returns the credentials in a value, which has a name or else "".
func In(name, value string) Secrets {
	var secrets Secrets
	if IsSecretName(name) {
		secrets = append(secrets, task.Secret(value))
		value = name + ": " + value
	}
	for _, span := range Find(value) {
		secrets = append(secrets, task.Secret(value[span.Start:span.End]))
	}
	return secrets
}

// shortest is the least that is hidden: less would blot out ordinary words and numbers.
const shortest = 4

// Hider returns a replacer that masks the secrets, also where they are escaped
// for a URL or for JSON, and each line of one that has several.
func (s Secrets) Hider() *strings.Replacer {
	var forms []string
	for _, secret := range s {
		text := secret.Reveal()
		quoted, _ := json.Marshal(text) // a string always encodes
		unescaped, _ := url.QueryUnescape(text)
		forms = append(forms, string(quoted[1:len(quoted)-1]), url.QueryEscape(text), unescaped)
		// Some JSON encoders also escape the slashes and the padding of base64.
		unpadded := strings.TrimRight(text, "=")
		forms = append(forms, unpadded, strings.ReplaceAll(unpadded, "/", `\/`))
		for line := range strings.Lines(text) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// Longest first, so that one secret inside another leaves no remainder.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if len(form) >= shortest {
			pairs = append(pairs, form, task.Secret(form).String())
		}
	}
	return strings.NewReplacer(pairs...)
}
