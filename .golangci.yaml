version: "2"
linters:
  default: standard
  enable:
  - containedctx
  - contextcheck
  - copyloopvar
  - cyclop
  - depguard
  - errname
  - errorlint
  - forbidigo
  - gocritic
  - misspell
  - nilerr
  - noctx
  - nolintlint
  - revive
  - testifylint
  - unconvert
  - unparam
  - usetesting
  settings:
    cyclop:
      max-complexity: 16
    depguard:
      rules:
        pure:
          files: ["**/simulator/**", "**/diagnose/**", "**/admission/**", "**/dra/**", "!$test"]
          deny:
          - {pkg: k8s.io/client-go, desc: decisions are pure and have no API client}
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions are pure and have no API client}
        agent:
          files: ["**/nodeagent/**", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: the agent needs only api and dra}
        api:
          files: ["**/api/v1/*.go", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/dra, desc: the API imports nothing of ours}
          - {pkg: github.com/computeclass/computeclass/admission, desc: the API imports nothing of ours}
          - {pkg: github.com/computeclass/computeclass/simulator, desc: the API imports nothing of ours}
          - {pkg: github.com/computeclass/computeclass/internal, desc: the API imports nothing of ours}
        dra:
          files: ["**/dra/**", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/admission, desc: imports point one way}
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        admission:
          files: ["**/admission/**", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        planner:
          files: ["**/api/**", "**/dra/**", "**/admission/**", "**/simulator/**", "**/backend/**", "**/nodeagent/**", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/autoscaler, desc: imports point one way}
          - {pkg: github.com/computeclass/computeclass/controllers, desc: imports point one way}
          - {pkg: github.com/computeclass/computeclass/diagnose, desc: imports point one way}
        fake:
          files: ["**/cmd/computeclass-agent/**", "**/nodeagent/*.go", "**/nodeagent/command/**", "**/nodeagent/internal/**", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/nodeagent/fake, desc: the released agent has no fake cards}
        reason:
          files: ["**/simulator/reason/**", "**/simulator/guard/**", "**/simulator/nodelabels/**", "!$test"]
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        offering:
          files: ["**/simulator/offering/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/internal
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        podinfo:
          files: ["**/simulator/podinfo/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        state:
          files: ["**/simulator/state/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/offering
          - github.com/computeclass/computeclass/simulator/podinfo
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          - github.com/computeclass/computeclass/simulator/internal
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        limits:
          files: ["**/simulator/limits/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/offering
          - github.com/computeclass/computeclass/simulator/podinfo
          - github.com/computeclass/computeclass/simulator/state
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          - github.com/computeclass/computeclass/simulator/internal
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        demand:
          files: ["**/simulator/demand/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/offering
          - github.com/computeclass/computeclass/simulator/podinfo
          - github.com/computeclass/computeclass/simulator/state
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          - github.com/computeclass/computeclass/simulator/internal
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        sim:
          files: ["**/simulator/sim/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/offering
          - github.com/computeclass/computeclass/simulator/podinfo
          - github.com/computeclass/computeclass/simulator/state
          - github.com/computeclass/computeclass/simulator/demand
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          - github.com/computeclass/computeclass/simulator/internal
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        allowance:
          files: ["**/simulator/allowance/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/offering
          - github.com/computeclass/computeclass/simulator/podinfo
          - github.com/computeclass/computeclass/simulator/state
          - github.com/computeclass/computeclass/simulator/demand
          - github.com/computeclass/computeclass/simulator/sim
          - github.com/computeclass/computeclass/simulator/internal
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
        provision:
          files: ["**/simulator/provision/**", "!$test"]
          list-mode: lax
          allow:
          - github.com/computeclass/computeclass/simulator/reason
          - github.com/computeclass/computeclass/simulator/offering
          - github.com/computeclass/computeclass/simulator/podinfo
          - github.com/computeclass/computeclass/simulator/state
          - github.com/computeclass/computeclass/simulator/limits
          - github.com/computeclass/computeclass/simulator/allowance
          - github.com/computeclass/computeclass/simulator/demand
          - github.com/computeclass/computeclass/simulator/sim
          - github.com/computeclass/computeclass/simulator/guard
          - github.com/computeclass/computeclass/simulator/nodelabels
          - github.com/computeclass/computeclass/simulator/internal
          deny:
          - {pkg: github.com/computeclass/computeclass/simulator, desc: imports point one way}
    errcheck:
      # Messages for people, and files that were only read.
      exclude-functions: [fmt.Fprintln, (*os.File).Close, (*google.golang.org/grpc.ClientConn).Close]
    forbidigo:
      forbid:
      - {pattern: ^time\.Sleep$, msg: wait for a condition or step a fake clock}
      - {pattern: '^lo\.(Ternary|If|Switch)F?$', msg: use an if statement}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
      - name: dot-imports
        arguments: [{allowedPackages: [github.com/computeclass/computeclass/internal/fixture]}]
    staticcheck:
      dot-import-whitelist: [github.com/computeclass/computeclass/internal/fixture]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/computeclass/computeclass]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
