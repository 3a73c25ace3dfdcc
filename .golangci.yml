version: "2"

run:
  build-tags: [all]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # The host, each server and each client import only internal, never one another.
      rules:
        internal:
          files: ["**/internal/**"]
          deny: [{ pkg: cinch/host }, { pkg: cinch/servers }, { pkg: cinch/clients }]
        host:
          files: ["**/host/**"]
          deny: [{ pkg: cinch/servers }, { pkg: cinch/clients }]
        fs:
          files: ["**/servers/fs/**"]
          list-mode: lax
          allow: [cinch/servers/fs]
          deny: &others [{ pkg: cinch/host }, { pkg: cinch/servers }, { pkg: cinch/clients }]
        terminal:
          files: ["**/servers/terminal/**"]
          list-mode: lax
          allow: [cinch/servers/terminal]
          deny: *others
        search:
          files: ["**/servers/search/**"]
          list-mode: lax
          allow: [cinch/servers/search]
          deny: *others
        lsp:
          files: ["**/servers/lsp/**"]
          list-mode: lax
          allow: [cinch/servers/lsp]
          deny: *others
        servers-of-one-package:
          files: ["**/servers/**", "!**/servers/fs/**", "!**/servers/lsp/**", "!**/servers/search/**", "!**/servers/terminal/**"]
          deny: *others
        cloud:
          files: ["**/clients/cloud/**"]
          list-mode: lax
          allow: [cinch/clients/cloud]
          deny: *others
        model-transport:
          list-mode: lax
          allow: [github.com/openai/openai-go/v3/packages/ssestream]
          deny: [{ pkg: github.com/openai/openai-go, desc: its client adds 17 MB to a binary }]
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, os.Remove, os.RemoveAll]
    errorlint:
      comparison: false # readers return io.EOF itself
    gocritic:
      disabled-checks: [appendAssign]
    modernize:
      disable: [stringsbuilder]
    gocognit:
      min-complexity: 30
    staticcheck:
      # ST1005: a tool's errors are sentences for a model.
      checks: [all, -ST1005, -QF1008]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
  exclusions:
    rules:
      - linters: [errcheck]
        text: Close` is not checked
      - linters: [staticcheck]
        text: "SA1019: .*(Root|roots).* deprecated" # clients still send roots

formatters:
  enable: [gofumpt]
  settings:
    gofumpt:
      module-path: cinch
