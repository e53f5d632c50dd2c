// Safety receives a frame and sends it back, with the mistake that bench/safety names.
//
// Usage: safety PORT MISTAKE
package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"os"

	"ringway"
)

func main() {
	group, err := ringway.Open(ringway.Config{}, os.Args[1])
	if err == nil {
		err = errors.Join(reflect(group.Ports()[0], os.Args[2]), group.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func reflect(port *ringway.Port, mistake string) (err error) {
	batch := make([]ringway.Frame, 1)
	for count := 0; count == 0; {
		if _, err = port.Link(); err != nil {
			return err
		}
		if count, err = port.Receive(batch); err != nil {
			return err
		}
	}
	frame := batch[0]

	offset := frame.Len() - 1
	if mistake == "out-of-bounds" {
		offset++
	}
	frame.Set(offset, 0xEE)
	fmt.Println("byte", frame.At(offset))
	if mistake == "overflow" {
		fmt.Println("sum", math.MaxInt, math.MaxInt+frame.Len())
	}
	_, err = port.Send(batch)
	if mistake == "use-after-send" {
		frame.Set(0, 0xEE)
		fmt.Println("stale", frame.At(0))
	}
	return err
}
