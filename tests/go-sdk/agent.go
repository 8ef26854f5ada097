package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log"
	"strings"
	"time"

	"github.com/firecracker-microvm/firecracker-go-sdk/vsock"
)

// The types of docs/internals/guest-agent.md.
const (
	frameStart  = 2
	frameExec   = 3
	frameError  = 65
	frameOutput = 66
	frameExit   = 67
)

type field struct {
	tag   uint16
	value string
}

func frame(kind byte, fields ...field) []byte {
	var body []byte
	for _, f := range fields {
		body = binary.LittleEndian.AppendUint16(body, f.tag)
		body = binary.LittleEndian.AppendUint32(body, uint32(len(f.value)))
		body = append(body, f.value...)
	}
	return append(binary.LittleEndian.AppendUint32([]byte{1, kind, 0, 0}, uint32(len(body))), body...)
}

// shell runs a script in the guest, over a connection that the SDK dials, and gives its output.
func shell(ctx context.Context, script string) string {
	agent, err := vsock.DialContext(ctx, "vsock", 1024, vsock.WithRetryTimeout(patience),
		vsock.WithDialTimeout(patience), vsock.WithConnectionMsgTimeout(patience),
		vsock.WithAckMsgTimeout(patience))
	check("dial vsock", err)
	defer agent.Close()
	check("set a deadline", agent.SetDeadline(time.Now().Add(patience)))

	now := string(binary.LittleEndian.AppendUint64(nil, uint64(time.Now().UnixNano())))
	id := strings.ReplaceAll(time.Now().Format("150405.000000"), ".", "-")
	_, err = agent.Write(append(
		frame(frameStart, field{3, strings.Repeat(now, 4)}, field{4, now}, field{5, "guest"},
			field{6, strings.Repeat("a", 32)}),
		frame(frameExec, field{8, id}, field{9, "sh"}, field{9, "-c"}, field{9, script})...))
	check("write to the agent", err)

	for output := []byte{}; ; {
		header := make([]byte, 8)
		_, err = io.ReadFull(agent, header)
		check("read from the agent", err)
		body := make([]byte, binary.LittleEndian.Uint32(header[4:]))
		_, err = io.ReadFull(agent, body)
		check("read from the agent", err)
		switch header[1] {
		case frameError:
			log.Panicf("the agent says %q", body)
		case frameExit:
			return string(bytes.TrimSpace(output))
		case frameOutput:
			for len(body) > 0 {
				end := 6 + binary.LittleEndian.Uint32(body[2:])
				if binary.LittleEndian.Uint16(body) == 16 {
					output = append(output, body[6:end]...)
				}
				body = body[end:]
			}
		}
	}
}
