package main

import (
	"bufio"
	"encoding/json"
	"os"
	"runtime"
	"strconv"
	"sync"
)

// probe answers the harness, as src/operators/probe.ts does for the Node.js operators.
type probe struct {
	mutex      sync.Mutex
	replies    *json.Encoder
	reconciles int64
	checksum   int64
	awaited    int64
}

func newProbe() *probe {
	return &probe{replies: json.NewEncoder(os.NewFile(3, "replies"))}
}

func (p *probe) countReconcile(ordinal int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.reconciles++
	p.checksum += ordinal
	if p.reconciles == p.awaited {
		p.reply(0)
	}
}

// serve reports readiness, and answers until the harness closes standard input.
func (p *probe) serve() {
	p.answer("0")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		p.answer(lines.Text())
	}
	os.Exit(0)
}

func (p *probe) answer(question string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if question == "heap" {
		// The second collection empties the sync.Pools.
		runtime.GC()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		p.reply(memory.HeapAlloc)
		return
	}
	awaited, err := strconv.ParseInt(question, 10, 64)
	check(err, "read the harness's question")
	p.awaited = awaited
	if p.reconciles >= awaited {
		p.reply(0)
	}
}

func (p *probe) reply(heap uint64) {
	check(p.replies.Encode(map[string]any{"reconciles": p.reconciles, "checksum": p.checksum, "heap": heap}), "reply")
}
