package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Token is a secret, and who holds it.
type Token struct {
	Secret task.Secret
	Principal
}

const (
	cookieName = "weir_session"
	cookieLife = 7 * 24 * time.Hour
)

// keyring finds a token by a digest of it, so the time taken tells nothing of
// the secrets, and does not grow with their number.
type keyring struct {
	tokens []Token
	byID   map[string]*Token
}

func (g *Guard) keyring() *keyring {
	var tokens []Token
	if g.options.Tokens != nil {
		tokens = g.options.Tokens()
	}
	k := g.keys.Load()
	if k != nil && len(k.tokens) == len(tokens) && (len(tokens) == 0 || &k.tokens[0] == &tokens[0]) {
		return k
	}
	k = &keyring{tokens: tokens, byID: make(map[string]*Token, len(tokens))}
	for i := range tokens {
		if tokens[i].Secret != "" {
			k.byID[idOf(tokens[i].Secret)] = &tokens[i]
		}
	}
	g.keys.Store(k)
	return k
}

func idOf(secret task.Secret) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (k *keyring) holder(secret task.Secret) Principal {
	if t := k.byID[idOf(secret)]; t != nil && hmac.Equal([]byte(t.Secret), []byte(secret)) {
		return t.Principal
	}
	return Principal{}
}

// caller goes by the bearer token if there is one, and else by the cookie.
func (k *keyring) caller(r *http.Request) Principal {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return k.holder(task.Secret(strings.TrimSpace(secret)))
	}
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return Principal{}
	}
	id, rest, _ := strings.Cut(cookie.Value, ".")
	until, _, _ := strings.Cut(rest, ".")
	expires, err := strconv.ParseInt(until, 10, 64)
	t := k.byID[id]
	if t == nil || err != nil || time.Now().Unix() >= expires || !hmac.Equal([]byte(cookie.Value), []byte(session(t.Secret, expires))) {
		return Principal{}
	}
	return t.Principal
}

// session is a cookie's value. It proves a token without holding it, so it works
// on every replica with nothing stored, and ends when the token is withdrawn.
func session(secret task.Secret, expires int64) string {
	claim := idOf(secret) + "." + strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, []byte("weir session "+secret))
	mac.Write([]byte(claim))
	return claim + "." + hex.EncodeToString(mac.Sum(nil))
}

// SignIn gives the browser a cookie that stands for a token for seven days, or
// returns wire.ErrUnauthorized.
func (g *Guard) SignIn(w http.ResponseWriter, r *http.Request, token task.Secret) (Principal, error) {
	token = task.Secret(strings.TrimSpace(token.Reveal()))
	p := g.keyring().holder(token)
	if !p.Known() {
		return Principal{}, task.Errorf(wire.ErrUnauthorized, "that is not one of this server's tokens")
	}
	g.setCookie(w, r, session(token, time.Now().Add(cookieLife).Unix()), int(cookieLife.Seconds()))
	g.Audit(With(r.Context(), p), "login")
	return p, nil
}

// SignOut takes the cookie away.
func (g *Guard) SignOut(w http.ResponseWriter, r *http.Request) { g.setCookie(w, r, "", -1) }

func (g *Guard) setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: g.Path("/"), MaxAge: seconds, HttpOnly: true,
		Secure: r.TLS != nil || g.public.Scheme == "https" && !strings.HasPrefix(r.Header.Get("Origin"), "http://"),
		// Strict would ask for the token again after each link from chat.
		SameSite: http.SameSiteLaxMode,
	})
}
