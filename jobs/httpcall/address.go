package httpcall

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/jobs/template"
)

var (
	// urlParts cuts a URL where its host ends.
	urlParts = regexp.MustCompile(`(?is)^(https?://[^/?#]+|\{[^{}]+\})([/?#].*)?$`)
	// A param may be a whole host with its port. A built-in value, such as a
	// tenant's name from a submission, may be only one label of it.
	hostText  = regexp.MustCompile(`^[\w.-]+(:\d+)?$`)
	labelText = regexp.MustCompile(`^[\w-]+$`)

	errNotURL = errors.New("must be an address that starts with https:// or http://, or a tenant's param such as {hook_url}")
)

// address is the template of a URL, in two parts that are escaped differently.
type address struct {
	origin, rest template.Template
	// whole says that origin is a param that holds a URL of its own.
	whole bool
	// host is empty unless it is the same for every task.
	host string
}

// parseAddress never quotes text in an error.
func parseAddress(text string) (address, error) {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return address{}, errNotURL
	}
	origin, originErr := template.Parse(parts[1])
	rest, restErr := template.Parse(parts[2])
	if originErr != nil || restErr != nil {
		return address{}, errBrace
	}
	a := address{origin: origin, rest: rest, whole: parts[1][0] == '{'}
	names := origin.Names()
	if slices.ContainsFunc(names, isData) {
		return address{}, errors.New("a payload or a result cannot choose the host; use a tenant's param")
	}
	if a.whole {
		if len(names) != 1 || template.IsBuiltin(names[0]) {
			return address{}, errNotURL
		}
		return a, nil
	}
	u, err := parseURL(sample(origin, "0") + sample(rest, "0"))
	if err != nil {
		return address{}, errNotURL
	}
	if len(names) == 0 {
		a.host = strings.ToLower(u.Host)
	}
	return a, nil
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it is not an address that starts with https:// or http://")
	}
	return u, nil
}

func (a address) expand(vars template.Vars) (*url.URL, error) {
	for _, name := range a.origin.Names() {
		value, err := vars.Lookup(name)
		if err != nil {
			return nil, err
		}
		if value = strings.TrimSpace(value); !a.whole && !labelText.MatchString(value) && (template.IsBuiltin(name) || !hostText.MatchString(value)) {
			return nil, fmt.Errorf("the value of {%s} cannot be part of a host's name", name)
		}
	}
	origin, err := a.origin.Expand(vars, strings.TrimSpace)
	if err != nil {
		return nil, err
	}
	rest, err := a.expandRest(vars)
	if err != nil {
		return nil, err
	}
	// What follows a param's URL extends its path, and adds to its query.
	origin, ownQuery, _ := strings.Cut(origin, "?")
	if rest != "" && rest[0] != '?' {
		origin = strings.TrimSuffix(origin, "/")
	}
	u, err := parseURL(origin + rest)
	if err != nil {
		return nil, err
	}
	if ownQuery != "" {
		u.RawQuery = strings.TrimSuffix(ownQuery+"&"+u.RawQuery, "&")
	}
	u.RawQuery = unsendable.ReplaceAllStringFunc(u.RawQuery, url.PathEscape)
	return u, nil
}

// unsendable is what a person may type in a query, and a request line cannot hold. net/url sends it as it is.
var unsendable = regexp.MustCompile(`[^!-~]+`)

// expandRest fills in the path and the query. No value may lead to another path: with an
// empty id, /orders/{payload.id} would name all the orders.
func (a address) expandRest(vars template.Vars) (string, error) {
	const empty = "\x00" // no escaped value holds it
	rest, err := a.rest.Expand(vars, func(value string) string {
		return cmp.Or(strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), empty)
	})
	path, _, _ := strings.Cut(rest, "?")
	for segment := range strings.SplitSeq(path, "/") {
		if text := strings.ReplaceAll(segment, empty, ""); text == "." || text == ".." || text == "" && segment != "" {
			return "", errors.New(`a part of its path is empty, "." or "..", which would lead elsewhere`)
		}
	}
	return strings.ReplaceAll(rest, empty, ""), err
}
