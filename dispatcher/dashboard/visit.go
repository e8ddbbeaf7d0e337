package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxForm holds the largest payload with every byte escaped.
	maxForm = 3 * wire.MaxBody
	// maxStrangerForm holds a token.
	maxStrangerForm = 64 << 10

	outcomeCookie = "weir_outcome"
)

// visit is one request.
type visit struct {
	*Dashboard
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	caller access.Principal
	// asOf is the time of the oldest shared answer on the page.
	asOf time.Time
	// next is where a change leads, if not back.
	next string
	// rest closes the page of a change under way, once that page has begun.
	rest string
}

// page is what goes in the frame.
type page struct {
	Title string
	// Section is the label of its place in the navigation.
	Section string
	// Live pages keep themselves current.
	Live bool

	status   int
	template string
}

type frame struct {
	page
	Base, Here, Outcome string
	Body                template.HTML
	Sections            []link
	Caller              access.Principal
	CanLogOut           bool
	Store               task.StoreStats
	AsOf                time.Time
}

type link struct{ Label, URL string }

func (v *visit) may(need access.Need) bool { return v.caller.Check(need) == nil }

func (v *visit) readForm() error {
	limit := int64(maxStrangerForm)
	if v.caller.Known() {
		limit = maxForm
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return task.Errorf(task.ErrTooLarge, "the form is over %s bytes", number(limit))
	} else if err != nil {
		return task.Errorf(task.ErrInvalid, "the address or form cannot be read: %v", err)
	}
	return nil
}

// value returns a parameter of the query or the form.
func (v *visit) value(name string) string { return v.r.Form.Get(name) }

// here is this page's address, relative to the base.
func (v *visit) here() string { return "." + v.r.URL.RequestURI() }

// back is where to return after a form: the page that it was opened from.
func (v *visit) back() string {
	if v.r.Method == http.MethodGet {
		return v.here()
	}
	return v.r.URL.Query().Get("back")
}

// local keeps of an address only its path and query, so that it cannot lead to another site.
func local(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" {
		return "./"
	}
	return "./" + strings.TrimLeft(strings.TrimPrefix(u.RequestURI(), "./"), "/")
}

func (v *visit) redirect(address string) {
	http.Redirect(v.w, v.r, v.options.Guard.Path(local(address)[1:]), http.StatusSeeOther)
}

// setOutcome leaves a sentence for the next page. It is not put in the address,
// where a link from anyone could forge it.
func (v *visit) setOutcome(text string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{Name: outcomeCookie, Value: url.QueryEscape(shorten(text, 300)), Path: v.options.Guard.Path("/"),
		MaxAge: seconds, HttpOnly: true, Secure: v.r.TLS != nil, SameSite: http.SameSiteLaxMode})
}

func (v *visit) takeOutcome() string {
	cookie, err := v.r.Cookie(outcomeCookie)
	// A live page in another tab fetches itself, and must leave it for the tab that acted.
	if err != nil || v.r.Header.Get("Sec-Fetch-Dest") == "empty" {
		return ""
	}
	v.setOutcome("", -1)
	text, _ := url.QueryUnescape(cookie.Value) // empty if it is not ours
	return text
}

func (v *visit) sections() []link {
	switch {
	case v.may(access.Observe):
		return []link{{"Now", "./"}, {"Tasks", "tasks"}, {"Tenants", "tenants"}, {"Upcoming", "upcoming"}, {"Schedules", "schedules"}, {"System", "system"}}
	case v.caller.Known():
		return []link{{"Overview", tenantURL(v.caller.Tenant)}, {"Tasks", "tasks"}}
	}
	return nil
}

// draw returns a page, whose template is given data.
func (v *visit) draw(p page, data any) (string, error) {
	f := frame{page: p, Base: v.options.Guard.Path("/"), Here: v.here(), Sections: v.sections(), Caller: v.caller, AsOf: earlier(v.asOf, time.Now()),
		CanLogOut: v.caller.Known() && v.options.Guard.HasTokens(), Store: v.unscoped.Health().Store}
	if v.caller.Known() {
		f.Outcome = v.takeOutcome()
	}
	var body, whole strings.Builder
	err := v.templates.ExecuteTemplate(&body, p.template, data)
	if f.Body = template.HTML(body.String()); err == nil { // the template has escaped it
		err = v.templates.ExecuteTemplate(&whole, "frame.html", f)
	}
	return strings.Map(visible, whole.String()), err
}

// render answers with a page.
func (v *visit) render(p page, data any) {
	whole, err := v.draw(p, data)
	if err != nil {
		http.Error(v.w, v.explain(err), http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = io.WriteString(v.w, whole) // it fails only when the reader has gone
}

// explain words an error for the caller, and logs one that is not theirs to read.
func (v *visit) explain(err error) string {
	problem := wire.ProblemOf(err)
	switch {
	case problem.Code == wire.ErrInternal:
		v.options.Logger.Error("dashboard request failed", "path", v.r.URL.Path, "error", err)
	case problem.Code == task.ErrUnavailable && !v.may(access.Observe):
		return "weir cannot answer just now. Try again shortly." // the cause may give the store's address
	}
	return sentence(problem.Detail)
}

type problemData struct {
	Title, Detail string
	// Suggestions are what the caller may have meant.
	Suggestions []link
}

func (v *visit) fail(err error, suggestions ...link) {
	problem := wire.ProblemOf(err)
	title := cmp.Or(map[int]string{
		http.StatusForbidden:          "Not allowed",
		http.StatusNotFound:           "Not found",
		http.StatusServiceUnavailable: "No answer from the dispatcher",
	}[problem.Status], "That did not work")
	// A page that is only unavailable comes back by itself.
	live := problem.Status == http.StatusServiceUnavailable && v.r.Method == http.MethodGet
	v.render(page{Title: title, Live: live, status: problem.Status, template: "problem.html"}, problemData{title, v.explain(err), suggestions})
}

func (v *visit) missing() error {
	return task.Errorf(task.ErrNotFound, "there is no page at this address")
}

func (v *visit) asset() error {
	name := v.r.PathValue("name")
	content, err := embedded.ReadFile("assets/" + name)
	if err != nil {
		return v.missing()
	}
	v.w.Header().Set("Cache-Control", "no-cache")
	v.w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content)))
	http.ServeContent(v.w, v.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// summarize is a Summarize that viewers with the same view share. The filter is
// as it stands in an address, where "since=1h" stays the same question.
func (v *visit) summarize(filter url.Values, by ...task.Dimension) ([]task.Group, error) {
	parsed, err := wire.ParseFilter(filter)
	if err != nil {
		return nil, err
	}
	groups, at, err := v.summaries.get(v.ctx, fmt.Sprintf("%q %s %s", v.caller.Tenant, filter.Encode(), by), func(ctx context.Context) ([]task.Group, error) {
		return v.scoped.Summarize(ctx, parsed, by...)
	})
	v.asOf = earlier(v.asOf, at)
	return groups, err
}

// stats returns the dispatcher's figures for an observer. With an error they are the last that could be read.
func (v *visit) stats() (task.Stats, error) {
	stats, err := v.scoped.Stats(v.ctx)
	if err != nil && v.may(access.Observe) {
		return v.history.lastStats(), err
	}
	return stats, err
}
