from mcps_agents.cli import main

main()
