export const fine = 1;
function ( {{{
