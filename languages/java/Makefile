# docs/languages.md describes the targets that every language has.
FUZZ_SECONDS ?= 30
SHELL = bash
.DELETE_ON_ERROR:

JDK = out/runtime/bin
QUICK = -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC
# Inline concatenation spares the programs the generation of code as they start.
JAVAC = $(JDK)/javac $(QUICK) -Xlint:all -Xdoclint:all,-missing -Werror -XDstringConcat=inline
SOURCES := $(shell find src/main/java programs)
LAUNCHERS = $(addprefix out/,forward generate bench probe)

.PHONY: all test lint format safety fuzz version clean
all: $(LAUNCHERS) out/start.aot

$(JDK)/java:
	@mkdir -p out
	prefix=$$(scripts/find-jdk) && ln -sfn "$$prefix" out/runtime

# Without Maven, which would need the network. As modules, so that the programs see only exports.
out/programs.jar: $(SOURCES) $(JDK)/java Makefile
	rm -rf out/classes
	$(JAVAC) -d out/classes --module ringway,ringway.programs \
		--module-source-path ringway=src/main/java --module-source-path ringway.programs=programs
	$(JDK)/jar $(QUICK) -c0f out/ringway.jar -C out/classes/ringway .
	$(JDK)/jar $(QUICK) -c0f $@ -C out/classes/ringway.programs .

# It holds no machine code, since it may be used on another processor. Nor does it hold
# profiles, which would have the JVM compile at each start what the training ran.
out/start.aot: out/programs.jar
	touch out/scratch
	$(JDK)/java -XX:AOTCacheOutput=$@ -XX:+UnlockDiagnosticVMOptions -XX:-AOTAdapterCaching \
		-XX:-AOTRecordTraining -Xmx64m --enable-native-access=ALL-UNNAMED \
		-cp "$$PWD/out/ringway.jar:$$PWD/$<" \
		ringway.programs.Training out/scratch >out/start.log 2>&1 || \
		{ cat out/start.log; false; }

$(LAUNCHERS) out/safety: out/%: scripts/launcher | $(JDK)/java
	name=$* && sed "s/@CLASS@/$${name^}/" $< >$@ && chmod +x $@

test: all
	scripts/maven install
	scripts/test-installed
	../check out/probe out/generate out/forward
	../../bench/safety --check java

safety: all out/safety

fuzz: $(JDK)/java
	scripts/maven test -Dtest='*FuzzTest' -Dfuzz.seconds=$(FUZZ_SECONDS)

# The compiler refuses a restricted method unless its warning is suppressed.
lint: out/programs.jar
	scripts/maven spotless:check test-compile
	! grep -rE '"restricted"|sun\.misc' src programs --exclude-dir=linux
	! grep -rE 'ringway\.(ixgbe|platform)' programs --exclude=Probe.java
	../../tools/need shellcheck
	shellcheck scripts/*

format: $(JDK)/java
	scripts/maven spotless:apply

version: all
	@$(JDK)/java --version | sed -n 1p

clean:
	rm -rf out
