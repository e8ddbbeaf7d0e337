package service_test

import "testing"

func TestTheServerHasTheDashboard(t *testing.T) {
	l := listen(t, newFile(t, "listen: 127.0.0.1:0\n"), quiet(t))
	l.expect("/", "200", "Nothing is late")
	l.expect("/system", "200", "1.2.3")
	l.expect("/system", "200", "system/reload")
}
