// Command node stands in for a kubelet in one namespace: it runs each Pod's command as a local process.
// docs/testing.md says what it does and does not show.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"strings"
)

func main() {
	images := map[string]string{}
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig in JSON, with a token and the namespace")
	dir := flag.String("dir", "", "where the volumes go")
	flag.Func("image", "IMAGE=FOLDER: the folder with that image's programs", func(value string) error {
		image, folder, found := strings.Cut(value, "=")
		if !found {
			return fmt.Errorf("%q is not IMAGE=FOLDER", value)
		}
		images[image] = folder
		return nil
	})
	flag.Parse()
	log.Fatal(run(*kubeconfig, *dir, images))
}

func run(kubeconfig, dir string, images map[string]string) error {
	api, err := newClient(kubeconfig)
	if err != nil {
		return err
	}
	// Addresses of its own, so that the Pods of several nodes can all have their usual ports.
	subnet := fmt.Sprintf("127.%d.%d.", 16+rand.IntN(230), rand.IntN(256))
	listener, err := net.Listen("tcp", subnet+"1:0")
	if err != nil {
		return err
	}
	node := &node{api: api, dir: dir, images: images, subnet: subnet, pods: map[string]*pod{}}
	if err := node.register(listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	log.Print("the node is registered")
	go node.follow()
	return node.serve(listener)
}
