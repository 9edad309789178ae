./print_fragments.sh ./*.inc
