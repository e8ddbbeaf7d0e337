package dashboard

import (
	"net/http"

	"github.com/weir/weir/dispatcher/task"
)

type loginData struct {
	Action, Error string
	// HasTokens is false when the only login is the embedding program's.
	HasTokens bool
}

// askToLogIn answers in place of a page, so that the address of an alert's link survives the login.
func (v *visit) askToLogIn(back, problem string) {
	v.w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
	v.render(page{Title: "Log in", status: http.StatusUnauthorized, template: "login.html"},
		loginData{Action: address("login", "back", back), Error: problem, HasTokens: v.options.Guard.HasTokens()})
}

func (v *visit) loginPage() error {
	if v.caller.Known() {
		v.redirect("")
	} else {
		v.askToLogIn("", "")
	}
	return nil
}

func (v *visit) login() error {
	if _, err := v.options.Guard.SignIn(v.w, v.r, task.Secret(v.r.PostForm.Get("token"))); err != nil {
		v.askToLogIn(v.back(), v.explain(err))
	} else {
		v.redirect(v.back())
	}
	return nil
}

func (v *visit) logout() error {
	v.options.Guard.SignOut(v.w, v.r)
	v.redirect("")
	return nil
}
