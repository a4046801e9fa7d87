GO ?= go
BUILD ?= build

soname := libomptarget.so.22.1
link := -Wl,-soname,$(soname) -Xlinker '--version-script=$(CURDIR)/cmd/libomptarget/exports.map'

# Go's runtime is a guest in a C program. It sends no signals to that program's threads,
# does not take a stray C pointer for a fault of its own, and keeps the stacks that
# cmd/libomptarget/process.go has grown for the program's signal handlers.
godebug := asyncpreemptoff=1,invalidptr=0,gcshrinkstackoff=1

.PHONY: libomptarget
libomptarget:
	CGO_ENABLED=1 $(GO) build -buildmode=c-shared -o '$(BUILD)/$(soname)' \
		-ldflags "-X runtime.godebugDefault=$(godebug) -extldflags \"$(link)\"" ./cmd/libomptarget
	@rm -f '$(BUILD)/$(basename $(soname)).h'
