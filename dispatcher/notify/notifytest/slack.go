package notifytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const slackMaxText = 3000

// upload is a file between the first and last of Slack's three calls.
type upload struct {
	name    string
	size    int
	content []byte
}

// slackThrottledLocked allows one message a second, with a little room for uneven arrival.
func (c *Chat) slackThrottledLocked() bool {
	return c.atRateLocked(2, time.Second) || c.atRateLocked(11, 10*time.Second)
}

func (c *Chat) slackLocked(r *http.Request, body []byte) http.HandlerFunc {
	var m struct{ Text string }
	switch {
	case !strings.HasSuffix(r.URL.Path, Token):
		return c.refuseLocked(http.StatusNotFound, "no_service")
	case json.Unmarshal(body, &m) != nil || m.Text == "":
		return c.refuseLocked(http.StatusBadRequest, "no_text")
	case utf8.RuneCountInString(m.Text) > slackMaxText:
		return c.refuseLocked(http.StatusBadRequest, "msg_too_long")
	case c.slackThrottledLocked():
		return c.refuseLocked(http.StatusTooManyRequests, "rate_limited", "Retry-After", "1")
	}
	c.acceptLocked(Received{Text: m.Text})
	return Reply(http.StatusOK, "ok")
}

func slackOK(fields string) http.HandlerFunc {
	return Reply(http.StatusOK, `{"ok":true,`+fields+`}`, "Content-Type", "application/json")
}

func (c *Chat) slackErrorLocked(name string) http.HandlerFunc {
	return c.refuseLocked(http.StatusOK, fmt.Sprintf(`{"ok":false,"error":%q}`, name), "Content-Type", "application/json")
}

func (c *Chat) slackAPILocked(original *http.Request, body []byte) http.HandlerFunc {
	r := original.Clone(original.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.FormValue("token") != Token && r.Header.Get("Authorization") != "Bearer "+Token {
		return c.slackErrorLocked("invalid_auth")
	}
	switch path.Base(r.URL.Path) {
	case "chat.postMessage":
		return c.slackShareLocked(Received{Text: r.FormValue("text")}, r.FormValue("channel"))
	case "files.getUploadURLExternal":
		size, _ := strconv.Atoi(r.FormValue("length"))
		if size <= 0 || size > 1e9 || r.FormValue("filename") == "" {
			return c.slackErrorLocked("invalid_arguments")
		}
		c.uploads = append(c.uploads, upload{name: r.FormValue("filename"), size: size})
		return slackOK(fmt.Sprintf(`"file_id":"%d","upload_url":"http://%s/api/upload?id=%[1]d"`, len(c.uploads), r.Host))
	case "upload":
		u := c.uploadLocked(r.FormValue("id"))
		file, _, err := r.FormFile("file")
		if u == nil || err != nil {
			return c.refuseLocked(http.StatusBadRequest, "no such upload")
		}
		defer file.Close()
		u.content, _ = io.ReadAll(file) // the size is checked on completion
		return Reply(http.StatusOK, "OK")
	case "files.completeUploadExternal":
		var files []struct{ ID string }
		if json.Unmarshal([]byte(r.FormValue("files")), &files) != nil || len(files) != 1 {
			return c.slackErrorLocked("invalid_arguments")
		}
		u := c.uploadLocked(files[0].ID)
		if u == nil || len(u.content) != u.size {
			return c.slackErrorLocked("file_not_found")
		}
		return c.slackShareLocked(Received{Text: r.FormValue("initial_comment"), FileName: u.name, File: u.content}, r.FormValue("channel_id"))
	}
	return c.slackErrorLocked("unknown_method")
}

func (c *Chat) uploadLocked(id string) *upload {
	if n, _ := strconv.Atoi(id); n >= 1 && n <= len(c.uploads) {
		return &c.uploads[n-1]
	}
	return nil
}

func (c *Chat) slackShareLocked(m Received, channel string) http.HandlerFunc {
	switch {
	case !strings.HasPrefix(channel, "C"):
		return c.slackErrorLocked("channel_not_found")
	case utf8.RuneCountInString(m.Text) > slackMaxText:
		return c.slackErrorLocked("msg_too_long")
	case c.slackThrottledLocked():
		return c.refuseLocked(http.StatusTooManyRequests, "ratelimited", "Retry-After", "1")
	}
	m.To = []string{channel}
	c.acceptLocked(m)
	return slackOK(`"files":[{"id":"F1"}]`)
}
