"""What packaging/install leaves, read by the programs that it is for."""

from rig import USER, Guest, check, check_equal

INSTALL = "/host/checkout/packaging/install /host/ringway"
SHARE = "/usr/local/share"


def check_install(guest: Guest) -> None:
    refused = guest.attempt(INSTALL, USER)
    check("installing without root names the fix", "use sudo" in refused.err, refused)
    guest.run(f"rm /usr/local/bin/ringway; {INSTALL}")

    lint = guest.attempt(f"mandoc -T lint -W error {SHARE}/man/man1/ringway.1")
    check("mandoc finds no error in the man page", lint.status == 0, lint)
    typed = '"ringway nat --gate"'
    offered = guest.run(f"XDG_DATA_DIRS={SHARE} fish -c 'complete -C {typed}'", USER).out
    check_equal("fish completes a flag", offered.split()[:1], ["--gateway"])
    found = guest.run("zsh -fc 'autoload compinit; compinit -uD; print $_comps[ringway]'", USER)
    check_equal("zsh finds its completion", found.out.strip(), "_ringway")
