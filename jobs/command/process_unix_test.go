//go:build unix

package command

import (
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Cutting the tether closes the same pipe that weir's death does.
func TestCutTetherKillsTheProgramsChildren(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd := exec.Command("/bin/sh", "-c", "sleep 600 &")
	cmd.Stdout, cmd.SysProcAttr = input, attributes()
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	defer killRemains(cmd.Process)
	input.Close()
	tether(cmd.Process)()
	_ = output.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a child still holds the output: %v", err)
	}
}
