package deliver

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/jobs/files"
)

// LinkPath is where a [Links] is to be mounted. It needs no token: a link carries its own proof.
const LinkPath = "/download/"

const (
	keyFile = "link.key"
	keySize = 32
)

// replicaName keeps a forged link, which cannot be told from another replica's, from putting sentences on the page.
var replicaName = regexp.MustCompile(`^[\w.-]{1,80}#[0-9a-f]{4}$`)

// Links signs expiring links to files in a local folder, and serves them. Its
// key lies on the same disk, so it lasts as long as the files do. Deleting the
// key and restarting revokes every link.
type Links struct {
	publicURL, dir string
	files          *files.Store

	mu  sync.Mutex
	key []byte
}

// NewLinks returns the links under publicURL; with none, it makes no links. The
// key is made in dataDir when it is first needed.
func NewLinks(publicURL, dataDir string, store *files.Store) *Links {
	return &Links{publicURL: strings.TrimRight(publicURL, "/"), dir: dataDir, files: store}
}

// sign returns a link to a file, or "" if there is no public URL.
func (l *Links) sign(file string, expires time.Time) (string, error) {
	if l.publicURL == "" {
		return "", nil
	}
	until := strconv.FormatInt(expires.Unix(), 10)
	signature, err := l.signature(file, until)
	if err != nil {
		return "", err
	}
	query := url.Values{"expires": {until}, "signature": {signature}}
	if replica := l.files.Replica(); replica != "" {
		query.Set("replica", replica)
	}
	link := url.URL{Path: LinkPath + file, RawQuery: query.Encode()}
	return l.publicURL + link.String(), nil
}

// ServeHTTP sends the file of a link that is genuine and has not expired.
func (l *Links) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "private, no-store")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "A link can only be opened.", http.StatusMethodNotAllowed)
		return
	}
	key, query := strings.TrimPrefix(r.URL.Path, LinkPath), r.URL.Query()
	until, parseErr := strconv.ParseInt(query.Get("expires"), 10, 64)
	want, err := l.signature(key, query.Get("expires"))
	genuine := parseErr == nil && hmac.Equal([]byte(want), []byte(query.Get("signature")))
	elsewhere := l.files.Elsewhere(replicaName.FindString(query.Get("replica")))
	switch {
	case err != nil:
		http.Error(w, "The link cannot be checked now. Try again later.", http.StatusServiceUnavailable)
	case !genuine && elsewhere != nil:
		// Each replica has its own key, as it has its own files.
		http.Error(w, "This link cannot be opened here: "+elsewhere.Error()+".", http.StatusConflict)
	case !genuine:
		http.Error(w, "This link is not valid. Check that it was copied whole.", http.StatusForbidden)
	case time.Now().Unix() > until:
		http.Error(w, "This link has expired.", http.StatusGone)
	default:
		l.serveFile(w, r, key)
	}
}

func (l *Links) serveFile(w http.ResponseWriter, r *http.Request, key string) {
	file, err := l.files.Open(r.Context(), key)
	if errors.Is(err, files.ErrNotFound) {
		http.Error(w, "This file is no longer kept.", http.StatusGone)
		return
	} else if err != nil {
		http.Error(w, "The file cannot be read now. Try again later.", http.StatusServiceUnavailable)
		return
	}
	defer file.Close()
	// The dashboard shares this origin, so a report is never shown as a page.
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(key)}))
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, path.Base(key), file.Modified, file)
}

func (l *Links) signature(file, until string) (string, error) {
	key, err := l.signingKey()
	if err != nil {
		return "", fmt.Errorf("read the key that signs links: %w", err)
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%q %q", until, file)
	return hex.EncodeToString(mac.Sum(nil)), nil
}

func (l *Links) signingKey() ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.key != nil {
		return l.key, nil
	}
	name := filepath.Join(l.dir, keyFile)
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		if err := createKey(name); err != nil {
			return nil, err
		}
	}
	key, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if len(key) != keySize {
		return nil, fmt.Errorf("%s is damaged; delete it to have a new one made", name)
	}
	l.key = key
	return key, nil
}

// createKey publishes a whole key or none. Of two processes that race, the first wins.
func createKey(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(name), keyFile+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.CopyN(draft, rand.Reader, keySize)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
