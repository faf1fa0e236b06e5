// heap fills 128 MiB with data, prints "ready", and waits for its input's end.
package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

func main() {
	var blocks [2048][]byte
	for i := range blocks {
		blocks[i] = bytes.Repeat([]byte{1}, 65536)
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
	fmt.Println(len(blocks[len(os.Args)]))
}
