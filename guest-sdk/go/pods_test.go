package trimtab_test

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/tcp"
	"trimtab.dev/trimtab/trimtabtest"
)

func TestExecAndLogsAreAnsweredAndRecorded(t *testing.T) {
	harness := trimtabtest.Harness{
		Exec: func(_ string, _ []string, stdin []byte) trimtab.Output {
			return trimtab.Output{ExitCode: 3, Stdout: stdin}
		},
		Logs: map[string]string{"db": "started"},
	}
	run := trimtabtest.Reconcile(t, harness, func(ctx context.Context, _ *corev1.Pod) error {
		output, err := trimtab.Exec(ctx, "db", []string{"cat"}, []byte("in"), trimtab.Container("main"))
		log, other := trimtab.Logs(ctx, "db", trimtab.Previous())
		if output.ExitCode != 3 || string(output.Stdout) != "in" || log != "started" {
			t.Errorf("got %v and %q", output, log)
		}
		return errors.Join(err, other)
	}, &corev1.Pod{}).MustSucceed()

	if run.Calls[0].Options["container"] != "main" || run.Calls[1].Options["previous"] != true {
		t.Errorf("the calls were %v", run.Calls)
	}
}

func TestAConnectionReadsWhatTheServerReturnsAndHasDeadlines(t *testing.T) {
	prompt := func(sent []byte) []byte { return append([]byte(">"), sent...) }
	harness := trimtabtest.Harness{Servers: map[string]func([]byte) []byte{"db.shop.svc:1": prompt}}
	trimtabtest.Reconcile(t, harness, func(ctx context.Context, _ *corev1.Pod) error {
		conn, err := tcp.Dial(ctx, "tcp", "db.shop.svc:1")
		if err != nil {
			return err
		}
		_, err = conn.Write([]byte("ping"))
		if reply, _ := io.ReadAll(conn); string(reply) != ">>ping" {
			t.Errorf("the reply is %q", reply)
		}
		_ = conn.SetDeadline(time.Now())
		if _, late := conn.Read(make([]byte, 1)); !errors.Is(late, os.ErrDeadlineExceeded) {
			t.Errorf("past its deadline, a read gave %v", late)
		}
		return errors.Join(err, conn.Close())
	}, &corev1.Pod{}).MustSucceed()
}
