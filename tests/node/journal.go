package main

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// journal is the log of one start of a container. Its lines also go to the node's own log.
type journal struct {
	pod   string
	mutex sync.Mutex
	lines []line
	// partial is a line that has not ended yet.
	partial string
}

type line struct {
	at   time.Time
	text string
}

func (j *journal) Write(data []byte) (int, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	parts := strings.Split(j.partial+string(data), "\n")
	j.partial = parts[len(parts)-1]
	for _, text := range parts[:len(parts)-1] {
		j.lines = append(j.lines, line{time.Now(), text})
		fmt.Fprintf(os.Stderr, "%s: %.300s\n", j.pod, text)
	}
	return len(data), nil
}

// read takes the options of a Pod's log, but for follow.
func (j *journal) read(options url.Values) io.Reader {
	j.mutex.Lock()
	lines := slices.Clone(j.lines)
	j.mutex.Unlock()
	if count, err := strconv.Atoi(options.Get("tailLines")); err == nil {
		lines = lines[max(len(lines)-count, 0):]
	}
	if seconds, err := strconv.Atoi(options.Get("sinceSeconds")); err == nil {
		lines = slices.DeleteFunc(lines, func(line line) bool { return time.Since(line.at).Seconds() > float64(seconds) })
	}
	var text strings.Builder
	for _, line := range lines {
		if options.Get("timestamps") == "true" {
			text.WriteString(line.at.UTC().Format(time.RFC3339Nano) + " ")
		}
		text.WriteString(line.text + "\n")
	}
	if most, err := strconv.ParseInt(options.Get("limitBytes"), 10, 64); err == nil {
		return io.LimitReader(strings.NewReader(text.String()), most)
	}
	return strings.NewReader(text.String())
}
