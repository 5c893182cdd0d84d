from stream_pca.cli import main

main()
