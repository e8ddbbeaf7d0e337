package httpapi

import (
	"net/http"

	"github.com/weir/weir/dispatcher/httpapi/access"
)

func (s *server) exportRoutes() {
	s.stream(route{id: "export", pattern: "GET /v1/export", summary: "Download a backup, for weir restore", need: access.Operate},
		"application/gzip", s.export)
}

func (s *server) export(c *call) error {
	s.Guard.Audit(c, "export")
	body := &backupBody{w: c.w}
	err := s.tasks.Export(c, body)
	if err != nil && body.begun {
		s.Logger.WarnContext(c, "an export was cut short", "error", err)
		// Only a broken connection can now tell the caller that this is not all.
		panic(http.ErrAbortHandler)
	}
	return err
}

// backupBody sets its headers at the first write, so that a refusal does not get them.
type backupBody struct {
	w     http.ResponseWriter
	begun bool
}

func (b *backupBody) Write(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		b.w.Header().Set("Content-Type", "application/gzip")
		b.w.Header().Set("Content-Disposition", `attachment; filename="weir.backup"`)
	}
	return b.w.Write(p)
}
